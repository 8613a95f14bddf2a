#include "cli/completion/offer.hpp"

#include "cli/init/sites.hpp"
#include "cli/link/api.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

using Candidates = std::vector<Candidate>;

// A key press must not wait for a server in trouble, or print its trouble.
Json listing(const Place& place, const std::string& route, const Query& query) try {
  const bool has_tilde = place.home.starts_with("~/");
  Connection connection(has_tilde ? variable("HOME").value_or("") + place.home.substr(1) : place.home,
                        Connection::Start::never);
  Json page;
  connection.repeat([&](HttpClient& client) {
    try {
      page = parse_reply(client.send({.target = api_target(route, query), .patience = 2s}));
    } catch (const std::runtime_error&) {
      throw NoServer();
    }
  });
  return page.at("items");
} catch (const std::exception&) {
  return Json::array();
}

void add_newest(Candidates& candidates, const Place& place, const std::string& route, std::string_view title) {
  for (const Json& item : listing(place, route, {{"limit", "100"}})) {
    candidates.push_back(
        {text_of(item, "id"), fmt::format("{} ({})", shorten(text_of(item, title), 60), text_of(item, "state"))});
  }
}

Offer offer_words(const std::vector<std::string>& words) {
  Offer offer;
  for (const std::string& word : words) offer.candidates.push_back({word});
  return offer;
}

// `label` is what the help calls the value or the operand.
Offer offer_by_label(const Place& place, const std::string& label) {
  if (label == "DIR" || label == "MODEL") return {"folders"};
  if (label == "FILE" || label == "PATH" || label == "COMMAND") return {"files"};
  if (label == "SITE") return offer_words(site_names());
  if (lower_case(label) == label) return offer_words(split(label, '|'));
  Offer offer;
  if (contains(label, "CAMPAIGN")) add_newest(offer.candidates, place, "/campaigns", "name");
  if (contains(label, "JOB")) add_newest(offer.candidates, place, "/jobs", "pool");
  return offer;
}

Offer offer_value(const Place& place, const OptionSpec& option) {
  if (!option.choices.empty()) return offer_words(option.choices);
  if (option.name == "model") return offer_by_label(place, "MODEL");
  if (option.name != "pool") return offer_by_label(place, option.value);
  Offer offer;
  for (const Json& pool : listing(place, "/pools", {})) {
    offer.candidates.push_back({text_of(pool, "name"), text_of(pool, "scheduler")});
  }
  return offer;
}

}  // namespace

Offer make_offer(const Place& place, const std::vector<CommandSpec>& commands) {
  Offer offer;
  switch (place.kind) {
    case Place::Kind::command:
      for (const CommandSpec& command : commands) offer.candidates.push_back({command.name, command.summary});
      break;
    case Place::Kind::option:
      for (const OptionSpec* option : place.options) offer.candidates.push_back({"--" + option->name, option->help});
      break;
    case Place::Kind::value: offer = offer_value(place, *place.option); break;
    case Place::Kind::operand:
      offer = offer_by_label(place, place.command->operand.substr(0, place.command->operand.find_first_of(" .")));
      break;
    case Place::Kind::nothing: break;
  }
  std::erase_if(offer.candidates, [&](const Candidate& one) { return !one.word.starts_with(place.typed); });
  return offer;
}

}  // namespace promptherd::cli
