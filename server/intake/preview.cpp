#include "server/intake/preview.hpp"

#include <algorithm>
#include <deque>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"

namespace promptherd {
namespace {

constexpr std::size_t shown_prompts = 5;

std::string_view name_of(ColumnUse use) {
  switch (use) {
    case ColumnUse::prompt: return "prompt";
    case ColumnUse::id: return "id";
    case ColumnUse::seed: return "seed";
    case ColumnUse::param:
    case ColumnUse::params: return "param";
    case ColumnUse::meta: break;
  }
  return "meta";
}

Json view_reading(const Reading& reading) {
  Json columns = Json::array();
  for (const Column& column : reading.columns) columns.push_back({{"name", column.name}, {"use", name_of(column.use)}});
  return {{"format", reading.format},
          {"encoding", text_or_json_null(reading.encoding)},
          {"delimiter", reading.delimiter == 0 ? Json() : Json(std::string(1, reading.delimiter))},
          {"sheet", text_or_json_null(reading.sheet)},
          {"header_line", reading.header_line == 0 ? Json() : Json(reading.header_line)},
          {"prompt_column", text_or_json_null(reading.prompt_column)},
          {"columns", columns}};
}

Json view_prompt(const NewPrompt& prompt, std::uint32_t default_seed) {
  Json view = {{"prompt", prompt.text},
               {"id", prompt.id},
               {"seed", prompt.seed.value_or(default_seed)},
               {"params", prompt.params.is_null() ? Json::object() : prompt.params},
               {"meta", prompt.meta.is_null() ? Json::object() : prompt.meta}};
  if (!prompt.messages.is_null()) view["messages"] = prompt.messages;
  if (!prompt.turns.empty()) view["turns"] = prompt.turns;
  if (!prompt.attachments.empty()) view["attachments"] = prompt.attachments;
  if (prompt.awaits >= 0 && prompt.refusal.empty())
    view["prompt"] = fmt::format("(waits for the result of prompt {})", prompt.awaits);
  if (!prompt.refusal.empty())
    view.update({{"error", in_api_terms(prompt.refusal)}, {"error_parts", parts_of(prompt.refusal)}});
  return view;
}

// JSON's own hash tells a signed integer from an equal unsigned one.
std::size_t hash_of_id(const Json& id) {
  return std::hash<std::string>()(id.is_string() ? id.get<std::string>() : '\0' + id.dump());
}

// Leaves only the hashes that occur more than once, in order.
void keep_repeated(std::deque<std::size_t>& hashes) {
  std::ranges::sort(hashes);
  auto kept = hashes.begin();
  for (auto at = kept; (at = std::adjacent_find(at, hashes.end())) != hashes.end(); ++at) *kept++ = *at;
  hashes.erase(kept, hashes.end());
}

}  // namespace

Json preview_prompts(const GivenPrompts& given, std::uint32_t seed, const ReadLimits& limits, const Declaration& engine,
                     const Completion& complete) {
  Json first = Json::array();
  std::int64_t count = 0;
  std::deque<std::size_t> hashes;
  const Variations& variations = given.variations();
  std::set<std::uint64_t> requests;
  bool repeats = false;
  const PromptSink show = [&](const NewPrompt& prompt) {
    if (first.size() == shown_prompts) return;
    if (count % variations.factor() == 0) repeats = !requests.insert(given.hash_of(prompt, count)).second;
    first.push_back(view_prompt(prompt, variations.seed_of(count, repeats, seed)));
  };
  const Reading reading = given.read(engine, seed, limits, [&](const NewPrompt& prompt) {
    complete_prompt(prompt, variations.turn_of(count) == 1, complete, show);
    if (!prompt.id.is_null()) hashes.push_back(hash_of_id(prompt.id));
    ++count;
  });

  // The prompts were not kept, so they are read again to name the places of a repeated id.
  keep_repeated(hashes);
  hashes.resize(std::min<std::size_t>(hashes.size(), 1000));
  std::map<std::string, std::int64_t> places;
  const auto check_id = [&](const NewPrompt& prompt) {
    if (prompt.id.is_null() || !std::ranges::binary_search(hashes, hash_of_id(prompt.id))) return;
    const auto [earlier, is_new] = places.emplace(dump_json(prompt.id), prompt.place);
    if (!is_new) refuse("{}", repeated_id_message(earlier->first, reading.describe(earlier->second)));
  };
  if (!hashes.empty()) given.read(engine, seed, limits, check_id);
  Json preview = {{"count", count}, {"reading", view_reading(reading)}, {"prompts", first}};
  add_notices(preview, reading.notices);
  return preview;
}

}  // namespace promptherd
