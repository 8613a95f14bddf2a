// What a sequence that is done tells the worker.
#include <fmt/format.h>

#include "worker/engine/text/sequence.hpp"

namespace promptherd {

std::string Sequence::cache_too_small() const {
  return fmt::format(
      "this job has memory for {} tokens, and the prompt with its completion needs more. Shorten the prompt, lower "
      "max_tokens, or use a pool with more memory.",
      cache_tokens_);
}

std::string Sequence::error(const ReplyOptions& options) const {
  if (end_ == End::cache_full) return cache_too_small();
  if (end_ == End::grammar_failed) return constraint_->error();
  return "the model's output is not a finite number. " +
         (options.overflow_advice.empty() ? "Check the weights for damage." : options.overflow_advice);
}

Answer Sequence::answer() const {
  const std::span<const TokenId> written = completion().first(completion().size() - (end_ == End::end_token ? 1 : 0));
  if (!choices_) return reader_.read(written, generation_.stop, seed_);
  Answer answer{.text = verdict_.text};
  const Answer thought = reader_.read(written.first(written.size() - verdict_.tokens.size()), {}, seed_);
  if (const Json* reasoning = find_member(thought.extras, "reasoning")) answer.extras["reasoning"] = *reasoning;
  if (end_ == End::chosen) {
    answer.extras["choices"] = verdict_.probabilities;
  } else {
    answer.extras["flags"] = {"off_schema"};
  }
  return answer;
}

Json Sequence::describe_logprobs() const {
  const auto describe = [&](const TokenScore& score) -> Json {
    return {{"token", checkpoint_->prompter.tokenizer().spelling(score.token)}, {"logprob", score.logprob}};
  };
  Json steps = Json::array();
  for (const Scores& scores : logprobs_) {
    Json& top = steps.emplace_back(describe(scores.asked.front()))["top"] = Json::array();
    for (const TokenScore& other : scores.top) top.push_back(describe(other));
  }
  return steps;
}

Json Sequence::reply(const ReplyOptions& options) const {
  if (has_failed()) return {{"id", id_}, {"error", error(options)}, {"retry", false}};
  const Answer said = answer();
  Json meta = {{"prompt_tokens", prompt_length_},
               {"completion_tokens", completion().size()},
               {"finish_reason", end_ == End::limit && !said.met_stop_text ? "length" : "stop"}};
  if (end_ == End::loop) meta["finish_reason"] = "loop";
  meta.update(options.meta);
  if (options.token_ids) {
    meta["prompt_ids"] = std::vector(tokens_.begin(), tokens_.begin() + prompt_length_);
    meta["completion_ids"] = std::vector(tokens_.begin() + prompt_length_, tokens_.end());
  }
  Json reply = {{"id", id_}, {"text", said.text}, {"meta", meta}};
  reply.update(said.extras);
  if (generation_.logprobs) reply["logprobs"] = describe_logprobs();
  return reply;
}

}  // namespace promptherd
