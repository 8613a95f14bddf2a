#include "worker/engine/text/text_engine.hpp"

#include <algorithm>
#include <iostream>

#include "common/base/error.hpp"
#include "common/base/params.hpp"

namespace promptherd {
namespace {

// A sequence joins only if all can grow by this much, so that it is not sent back at once.
constexpr std::int64_t room_to_grow = 64;

// Where the earliest of the stop texts begins.
std::size_t find_stop(std::string_view text, const std::vector<std::string>& stops) {
  std::size_t first = std::string_view::npos;
  for (const std::string& stop : stops) first = std::min(first, text.find(stop));
  return first;
}

std::string cache_too_small(std::int64_t tokens) {
  return fmt::format(
      "this job has memory for {} tokens, and the prompt with its completion needs more. Shorten the prompt, lower "
      "max_tokens, or use a pool with more memory.",
      tokens);
}

}  // namespace

TextEngine::TextEngine(TextCheckpoint checkpoint, std::unique_ptr<Predictor> predictor, TextEngineOptions options)
    : checkpoint_(std::move(checkpoint)),
      predictor_(std::move(predictor)),
      options_(std::move(options)),
      max_rows_(options_.capacity) {}

void TextEngine::check_prompt(const std::vector<TokenId>& tokens) const {
  const Architecture& shape = checkpoint_.architecture;
  if (tokens.empty()) refuse("the prompt is empty, so the model has nothing to continue. Give it some text.");
  if (std::ssize(tokens) >= shape.context_length) {
    refuse(
        "the prompt is too long: it has {} tokens, and the model's context holds {} with the completion. Shorten it.",
        tokens.size(), shape.context_length);
  }
  if (std::ssize(tokens) > predictor_->cache_tokens()) refuse("{}", cache_too_small(predictor_->cache_tokens()));
  if (const TokenId highest = std::ranges::max(tokens); highest >= shape.vocabulary) {
    refuse(
        "the prompt has the token {}, but the network knows only {}. Check that the tokenizer and the weights belong "
        "together.",
        highest, shape.vocabulary);
  }
}

void TextEngine::add(const Request& request) {
  check_params(request.params, EngineKind::text, ParamScope::campaign);
  const Settings params(request.params, "the parameters");
  Sequence sequence{request.id, request.seed, checkpoint_.defaults.with(params),
                    checkpoint_.prompter.encode(request.prompt, params).tokens};
  check_prompt(sequence.tokens);
  sequence.prompt_length = sequence.length();
  // A special token never shows in the text, so a stop text that spells one has to be met by its id.
  const Tokenizer& tokenizer = checkpoint_.prompter.tokenizer();
  for (const std::string& stop : sequence.generation.stop) {
    if (const auto id = tokenizer.special_token(stop)) sequence.generation.end_tokens.insert(*id);
  }
  waiting_.push_back(std::move(sequence));
}

std::int64_t TextEngine::longest_running() const {
  std::int64_t longest = 0;
  for (const Sequence& sequence : running_) longest = std::max(longest, sequence.length());
  return longest;
}

void TextEngine::requeue_last() {
  running_.back().cached = 0;
  waiting_.push_front(std::move(running_.back()));
  running_.pop_back();
}

void TextEngine::admit() {
  const std::int64_t cache = predictor_->cache_tokens();
  while (std::ssize(running_) > max_rows_ || std::ssize(running_) * longest_running() > cache) requeue_last();
  std::int64_t unread = 0;
  for (const Sequence& sequence : running_) unread += sequence.length() - sequence.cached - 1;
  while (!waiting_.empty() && std::ssize(running_) < max_rows_ && unread < options_.step_tokens) {
    const std::int64_t longest = std::max(longest_running(), waiting_.front().length());
    if (!running_.empty() && (std::ssize(running_) + 1) * (longest + room_to_grow) > cache) break;
    unread += waiting_.front().length();
    running_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  }
}

std::vector<Row> TextEngine::plan_step() const {
  std::vector<Row> rows;
  std::int64_t spare = options_.step_tokens - 1;  // Beyond the one token that every row gets.
  for (const Sequence& sequence : running_) {
    const std::int64_t extra = std::min(sequence.length() - sequence.cached - 1, spare);
    spare -= extra;
    rows.push_back({sequence.tokens, sequence.prompt_length, sequence.cached, 1 + extra, sequence.generation.sampling,
                    draw_at(sequence.seed, std::ssize(sequence.completion()))});
  }
  return rows;
}

// The limits stay lowered, so that running out is not discovered anew at every step.
bool TextEngine::shrink_step() {
  if (running_.size() == 1 && options_.step_tokens == 1) return false;
  options_.step_tokens = std::max<std::int64_t>(options_.step_tokens / 2, 1);
  max_rows_ = std::max<std::int64_t>(max_rows_ / 2, 1);
  std::cerr << fmt::format("warning: out of memory; going on with at most {} prompts and {} tokens in a step.\n",
                           max_rows_, options_.step_tokens);
  return true;
}

std::vector<Json> TextEngine::step() {
  admit();
  const std::vector<Row> rows = plan_step();
  std::vector<std::optional<TokenId>> tokens;
  try {
    tokens = predictor_->predict(rows);
  } catch (const OutOfMemory&) {
    if (shrink_step()) return {};
    throw;
  }

  std::vector<Json> replies;
  // From the back, because the last row takes the place of one that leaves.
  for (std::size_t row = rows.size(); row-- > 0;) {
    running_[row].cached = rows[row].end();
    if (auto reply = extend(running_[row], tokens[row])) {
      replies.push_back(std::move(*reply));
      remove(row);
    }
  }
  std::ranges::reverse(replies);
  return replies;
}

// Returns the reply if the sequence ends here.
std::optional<Json> TextEngine::extend(Sequence& sequence, std::optional<TokenId> token) const {
  const auto failure = [&](const std::string& error) {
    return Json{{"id", sequence.id}, {"error", error}, {"retry", false}};
  };
  if (!token) {
    return failure(
        "the model's output is not a finite number. In fp16, set dtype to bf16 or fp32; otherwise the "
        "weights are damaged.");
  }
  if (sequence.cached < sequence.length()) return std::nullopt;  // It is still reading its prompt.
  sequence.tokens.push_back(*token);
  if (sequence.generation.end_tokens.contains(*token)) return result_of(sequence, true);
  if (std::ssize(sequence.completion()) == sequence.generation.max_tokens ||
      sequence.length() == checkpoint_.architecture.context_length || meets_stop_text(sequence)) {
    return result_of(sequence, false);
  }
  if (sequence.length() > predictor_->cache_tokens()) return failure(cache_too_small(predictor_->cache_tokens()));
  return std::nullopt;
}

// Decoding everything after every token would take quadratic time, so the last few tokens are tried first.
bool TextEngine::meets_stop_text(const Sequence& sequence) const {
  const std::vector<std::string>& stops = sequence.generation.stop;
  if (stops.empty()) return false;
  const auto has_stop = [&](std::span<const TokenId> tokens) {
    return find_stop(checkpoint_.prompter.tokenizer().decode(tokens), stops) != std::string::npos;
  };
  const std::span<const TokenId> completion = sequence.completion();
  const std::size_t recent = std::ranges::max(stops, {}, &std::string::size).size() + 8;
  return has_stop(completion.last(std::min(recent, completion.size()))) && has_stop(completion);
}

Json TextEngine::result_of(const Sequence& sequence, bool ended) const {
  const std::span<const TokenId> completion = sequence.completion();
  const std::string text =
      checkpoint_.prompter.tokenizer().decode(completion.first(completion.size() - (ended ? 1 : 0)));
  const std::size_t stop = find_stop(text, sequence.generation.stop);
  Json meta = {{"prompt_tokens", sequence.prompt_length},
               {"completion_tokens", completion.size()},
               {"finish_reason", ended || stop != std::string::npos ? "stop" : "length"}};
  meta.update(options_.meta);
  if (options_.token_ids) {
    meta["prompt_ids"] = std::vector(sequence.tokens.begin(), sequence.tokens.begin() + sequence.prompt_length);
    meta["completion_ids"] = std::vector(completion.begin(), completion.end());
  }
  return {{"id", sequence.id}, {"text", text.substr(0, stop)}, {"meta", meta}};
}

void TextEngine::remove(std::size_t row) {
  if (row + 1 < running_.size()) {
    predictor_->move_row(std::ssize(running_) - 1, static_cast<std::int64_t>(row), running_.back().cached);
    running_[row] = std::move(running_.back());
  }
  running_.pop_back();
}

}  // namespace promptherd
