#include "worker/engine/text/answer/answer_reader.hpp"

#include <algorithm>

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

constexpr ThoughtMarkers mistral_markers = {"[THINK]", "[/THINK]"};

// Where the earliest of the stop texts begins.
std::size_t find_earliest(std::string_view text, const std::vector<std::string>& stops) {
  std::size_t first = std::string_view::npos;
  for (const std::string& stop : stops) first = std::min(first, text.find(stop));
  return first;
}

}  // namespace

AnswerReader::AnswerReader(const Prompter& prompter, const std::string& prompt, const Settings& params,
                           const Json& messages)
    : tokenizer_(&prompter.tokenizer()),
      calls_(prompter.template_source(), params),
      prompt_bytes_(prompt.size()),
      has_grammar_(params.find("json_schema") != nullptr || params.find("regex") != nullptr) {
  // The campaigns of earlier releases have their thoughts in the text, and go on so.
  if (params.flag("raw", false) || !prompter.has_chat_template() || !prompter.guards()) return;
  if (tokenizer_->token_id(std::string(mistral_markers.opening))) markers_ = mistral_markers;
  thought_ = thought_after(prompter, prompt, params, messages);
  std::vector<std::string_view> markers = calls_.markers();
  markers.insert(markers.end(), {markers_.opening, markers_.closing});
  for (const std::string_view marker : markers) {
    if (const auto id = tokenizer_->special_token(std::string(marker))) special_markers_.emplace(*id, marker);
  }
}

// Only the prompt's end counts, since a message may speak of the markers.
AnswerReader::Thought AnswerReader::thought_after(const Prompter& prompter, const std::string& prompt,
                                                  const Settings& params, const Json& messages) const {
  if (trim(prompt).ends_with(markers_.opening)) return Thought::open;
  if (params.flag("continue_final_message", false) && !messages.empty() &&
      text_or_empty(messages.back(), "role") == "assistant") {
    const std::string begun = text_or_empty(messages.back(), "content");
    if (trim(begun).starts_with(markers_.opening) && !contains(begun, markers_.closing)) return Thought::open;
    if (!trim(begun).empty()) return Thought::unwanted;
  }
  // Some models that never think share a tokenizer with one that does.
  const bool is_wanted = params.flag("enable_thinking", contains(prompter.template_source(), markers_.closing)) &&
                         !trim(prompt).ends_with(markers_.closing);
  return is_wanted ? Thought::possible : Thought::unwanted;
}

std::string AnswerReader::spell(std::span<const TokenId> tokens) const {
  std::string text;
  for (;;) {
    const auto marker = std::ranges::find_if(tokens, [&](TokenId id) { return special_markers_.contains(id); });
    text += tokenizer_->decode({tokens.begin(), marker});
    if (marker == tokens.end()) return text;
    text += special_markers_.at(*marker);
    tokens = {marker + 1, tokens.end()};
  }
}

// Into the thought, and the text up to a stop text.
Answer AnswerReader::split(std::span<const TokenId> completion, const std::vector<std::string>& stops) const {
  Answer answer{.text = spell(completion)};
  const auto cut_at = [&](std::size_t stop) {
    if (stop == std::string::npos) return;
    answer.text.resize(stop);
    answer.met_stop_text = true;
  };
  if (thought_ == Thought::open) answer.text.insert(0, markers_.opening);
  if (thought_ != Thought::never && trim(answer.text).starts_with(markers_.opening)) {
    for (const std::string& stop : stops) {
      if (contains(stop, markers_.closing)) cut_at(answer.text.find(stop));
    }
    if (has_grammar_ && !contains(answer.text, markers_.closing)) answer.extras["flags"] = {"off_schema"};
    if (std::string thought = take_reasoning(answer.text, markers_); !thought.empty())
      answer.extras["reasoning"] = std::move(thought);
  }
  cut_at(find_earliest(answer.text, stops));
  return answer;
}

// Decoding everything after every token would take quadratic time, so the last few tokens are tried first.
bool AnswerReader::meets_stop_text(std::span<const TokenId> completion, const std::vector<std::string>& stops) const {
  if (stops.empty()) return false;
  const std::size_t recent = std::ranges::max(stops, {}, &std::string::size).size() + 8;
  return find_earliest(spell(completion.last(std::min(recent, completion.size()))), stops) != std::string::npos &&
         split(completion, stops).met_stop_text;
}

Answer AnswerReader::read(std::span<const TokenId> completion, const std::vector<std::string>& stops,
                          std::uint64_t seed) const {
  Answer answer = split(completion, stops);
  Json calls = calls_.take(answer.text, seed ^ (prompt_bytes_ << 32U));
  const bool has_failed_call = calls.empty() && call_token() && is_listed(*call_token(), completion);
  if (has_grammar_ && (answer.met_stop_text || has_failed_call)) answer.extras["flags"] = {"off_schema"};
  if (calls.empty() && !calls_.demanded().is_null()) answer.extras["flags"] = {"off_schema"};
  if (!calls.empty()) answer.extras["tool_calls"] = std::move(calls);
  return answer;
}

std::optional<TokenId> AnswerReader::thought_token() const {
  return thought_ == Thought::possible ? tokenizer_->token_id(std::string(markers_.opening)) : std::nullopt;
}

std::optional<TokenId> AnswerReader::call_token() const {
  const std::vector<std::string_view> markers = calls_.markers();
  if (markers.empty() || !calls_.demanded().is_null()) return std::nullopt;
  return tokenizer_->token_id(std::string(markers.front()));
}

std::optional<std::string> AnswerReader::after_thought(std::span<const TokenId> tokens) const {
  const std::string text = spell(tokens.last(std::min(markers_.closing.size(), tokens.size())));
  const std::size_t at = text.find(markers_.closing);
  return at == std::string::npos ? std::nullopt : std::optional(text.substr(at + markers_.closing.size()));
}

}  // namespace promptherd
