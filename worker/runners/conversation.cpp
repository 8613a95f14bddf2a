#include "worker/runners/conversation.hpp"

#include <algorithm>
#include <set>

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/wire/data_files.hpp"

namespace promptherd::worker {
namespace {

constexpr const char* continues_key = "continue_final_message";

Json text_part(const Json& text) { return {{"type", "text"}, {"text", text}}; }

std::optional<std::size_t> attachment_named_by(const Json& part) {
  const Json* place = find_member(part, "attachment");
  if (place == nullptr || !place->is_number_integer()) return std::nullopt;
  return place->get<std::size_t>();
}

// Puts the pictures that no part names before the text of the user's first message.
void add_unnamed_pictures(Json& messages, const std::vector<wire::ResultFile>& attachments) {
  std::set<std::optional<std::size_t>> named;
  for (Json& message : messages) {
    for (const Json& part : message["content"]) named.insert(attachment_named_by(part));
  }
  Json parts = Json::array();
  for (std::size_t place = 0; place < attachments.size(); ++place) {
    if (!named.contains(place) && has_picture_ending(attachments[place].name))
      parts.push_back({{"type", "image"}, {"attachment", place}});
  }
  const auto first = std::ranges::find(messages, "user", [](const Json& each) { return text_or_empty(each, "role"); });
  if (parts.empty() || first == messages.end()) return;
  Json& content = (*first)["content"];
  if (content.is_array()) {
    parts.insert(parts.end(), content.begin(), content.end());
  } else if (!text_or_empty(*first, "content").empty()) {
    parts.push_back(text_part(content));
  }
  content = std::move(parts);
}

// Models are trained without the reasoning of earlier turns, so only a result shows it.
void add_answer(Json& messages, const wire::Result& answer, bool continues, bool with_reasoning) {
  if (!continues || !messages.back()["content"].is_string())
    messages.push_back({{"role", "assistant"}, {"content", ""}});
  Json& message = messages.back();
  if (answer.text.is_string()) message["content"].get_ref<std::string&>() += answer.text.get_ref<const std::string&>();
  if (const Json* calls = find_member(answer.extras, "tool_calls")) message["tool_calls"] = *calls;
  if (const Json* reasoning = find_member(answer.extras, "reasoning"); reasoning != nullptr && with_reasoning)
    message["reasoning"] = *reasoning;
}

// Up to the question that the attempt is at. `first` is the prompt's own request.
Json conversation_so_far(const Attempt& attempt, const wire::Request& first, bool with_reasoning) {
  Json messages = as_conversation(first);
  const bool continues =
      first.params.value(continues_key, Json()) == true && text_or_empty(messages.back(), "role") == "assistant";
  for (std::size_t turn = 0; turn < attempt.answered.size(); ++turn) {
    add_answer(messages, attempt.answered[turn]->report.result, continues && turn == 0, with_reasoning);
    messages.push_back({{"role", "user"}, {"content", first.turns.at(turn)}});
  }
  return messages;
}

// A large odd step keeps them clear of the seeds of neighbouring prompts. Some engines take only 31 bits.
std::uint32_t seed_of_turn(std::uint32_t seed, std::size_t turn) {
  return (seed + static_cast<std::uint32_t>(turn) * 0x9E3779B9U) & 0x7FFFFFFFU;
}

void add_token_counts(Json& sums, const Json& meta) {
  for (const auto& [key, count] : meta.items()) {
    if (!key.ends_with("_tokens") || !count.is_number_integer()) continue;
    Json& sum = sums[key];
    if (sum.is_null() || sum.is_number_integer())
      sum = (sum.is_null() ? 0 : sum.get<std::uint64_t>()) + count.get<std::uint64_t>();
  }
}

}  // namespace

wire::Request request_of_turn(const Attempt& attempt) {
  wire::Request request = attempt.lease->request_for(attempt.prompt);
  const std::size_t turn = attempt.answered.size();
  if (turn > 0 || (!request.messages.is_null() && !request.attachments.empty()))
    request.messages = conversation_so_far(attempt, request, false);
  if (turn == 0) return request;
  request.text = request.turns.at(turn - 1);
  request.seed = seed_of_turn(request.seed, turn);
  request.params.erase(continues_key);
  return request;
}

Json as_conversation(const wire::Request& request) {
  Json messages = request.messages;
  if (messages.is_null()) messages.push_back({{"role", "user"}, {"content", request.text}});
  if (!request.attachments.empty()) add_unnamed_pictures(messages, request.attachments);
  return messages;
}

Json with_picture_parts(const Json& content, const std::function<Json(std::size_t)>& describe) {
  if (!content.is_array()) return content;
  Json parts = Json::array();
  for (const Json& part : content) {
    if (const auto place = attachment_named_by(part)) {
      parts.push_back(describe(*place));
    } else if (const Json* text = find_member(part, "text"); text != nullptr && text->is_string()) {
      parts.push_back(text_part(*text));
    }
  }
  return parts;
}

Attempt next_turn(Attempt attempt, AttemptOutput answer) {
  const auto remove = [](const AttemptOutput* output) {
    const std::unique_ptr<const AttemptOutput> owned(output);
    if (!owned->folder.empty()) remove_quietly(owned->folder);
  };
  attempt.answered.emplace_back(std::make_unique<const AttemptOutput>(std::move(answer)).release(), remove);
  return attempt;
}

AttemptOutput join_turns(const Attempt& attempt, AttemptOutput last) {
  if (attempt.prompt.turns.empty()) return last;
  wire::Report& report = last.report;
  for (const auto& earlier : attempt.answered) report.duration_ms += earlier->report.duration_ms;
  if (report.outcome != wire::Outcome::done) {
    report.error =
        fmt::format("in turn {} of {}, {}", attempt.answered.size() + 1, attempt.prompt.turns.size() + 1, report.error);
    return last;
  }

  wire::Result& result = report.result;
  Json messages = conversation_so_far(attempt, attempt.lease->request_for(attempt.prompt), true);
  add_answer(messages, result, false, true);
  result.extras["messages"] = std::move(messages);

  // An engine mostly gives the files of each turn the same names.
  std::vector<wire::ResultFile> files;
  std::vector<fs::path> paths;
  int turn = 0;
  const auto add_files = [&](const AttemptOutput& output) {
    ++turn;
    for (const wire::ResultFile& file : output.report.result.files)
      files.push_back({.name = fmt::format("turn{}-{}", turn, file.name), .size = file.size});
    paths.insert(paths.end(), output.paths.begin(), output.paths.end());
  };
  for (const auto& earlier : attempt.answered) {
    add_files(*earlier);
    add_token_counts(result.meta, earlier->report.result.meta);
    result.flags |= earlier->report.result.flags;
    if (!earlier->paths.empty()) last.earlier.push_back(earlier);
  }
  add_files(last);
  result.files = std::move(files);
  last.paths = std::move(paths);
  return last;
}

}  // namespace promptherd::worker
