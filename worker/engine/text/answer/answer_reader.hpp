// From a completion's tokens to what the model thought, said and called.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/reasoning.hpp"
#include "worker/engine/text/answer/tool_calls.hpp"
#include "worker/engine/text/prompter.hpp"

namespace promptherd {

struct Answer {
  std::string text;
  // Keys of the reply, where they apply: `reasoning`, `tool_calls`, and `flags` if a grammar was left unfinished.
  Json extras = Json::object();
  bool met_stop_text = false;
};

// For one prompt. It can be copied, and must not outlive the prompter.
class AnswerReader {
 public:
  // `prompt` is the text after the chat template, and `messages` the request's, if it has any. Refuses `tools` for a
  // model whose calls we cannot read. A raw prompt's completion is all text.
  AnswerReader(const Prompter& prompter, const std::string& prompt, const Settings& params,
               const Json& messages = nullptr);

  // Cheap enough to call after every token. Stop texts count in the answer only, and not in a thought, unless they
  // spell its closing marker.
  bool meets_stop_text(std::span<const TokenId> completion, const std::vector<std::string>& stops) const;

  // `completion` is without its end token. The ids of calls depend on `seed`, the answer and the prompt's length.
  Answer read(std::span<const TokenId> completion, const std::vector<std::string>& stops, std::uint64_t seed) const;

  // The rest is for a grammar, which holds for the answer only.

  bool starts_in_thought() const { return thought_ == Thought::open; }

  // The tokens with which the model may open a thought at its start, and a call in place of an answer.
  std::optional<TokenId> thought_token() const;
  std::optional<TokenId> call_token() const;

  // If these tokens close a thought, the text that follows the marker.
  std::optional<std::string> after_thought(std::span<const TokenId> tokens) const;

  const Json& demanded_call() const { return calls_.demanded(); }

 private:
  // A thought that is unwanted is still read as one, but a grammar leaves no room for it.
  enum class Thought { never, unwanted, possible, open };

  Thought thought_after(const Prompter& prompter, const std::string& prompt, const Settings& params,
                        const Json& messages) const;
  std::string spell(std::span<const TokenId> tokens) const;
  Answer split(std::span<const TokenId> completion, const std::vector<std::string>& stops) const;

  const Tokenizer* tokenizer_;
  ToolCalls calls_;
  ThoughtMarkers markers_;
  Thought thought_ = Thought::never;
  std::map<TokenId, std::string_view> special_markers_;  // Decoding would leave them out.
  std::uint64_t prompt_bytes_;
  bool has_grammar_;
};

}  // namespace promptherd
