#include "worker/engine/text/text_engine.hpp"

#include <algorithm>
#include <iostream>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/loops.hpp"
#include "common/base/params.hpp"

namespace promptherd {
namespace {

constexpr std::size_t most_departed = 16;

// Fewer tokens are computed sooner than they are copied, or waited for.
constexpr std::int64_t least_shared = 16;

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
      max_rows_(options_.capacity),
      space_(predictor_->cache_tokens()) {}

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
  Declaration::of_builtin(Task::generate).check(request.params, ParamScope::campaign);
  const Settings params(request.params, "the parameters");
  Sequence sequence{request.id, request.seed, checkpoint_.defaults.with(params),
                    checkpoint_.prompter.encode(request.prompt, params, request.messages).tokens};
  check_prompt(sequence.tokens);
  sequence.prompt_length = sequence.length();
  // A special token never shows in the text, so a stop text that spells one has to be met by its id.
  const Tokenizer& tokenizer = checkpoint_.prompter.tokenizer();
  for (const std::string& stop : sequence.generation.stop) {
    if (const auto id = tokenizer.special_token(stop)) sequence.generation.end_tokens.insert(*id);
  }
  waiting_.push_back(std::move(sequence));
}

TextEngine::Prefix TextEngine::find_prefix(const Sequence& sequence) const {
  const Rope& rope = checkpoint_.architecture.rope;
  // Its last token is computed in any case, for the logits.
  const auto prompt = std::span(sequence.tokens).first(std::min(sequence.prompt_length, sequence.length() - 1));
  Prefix best;
  const auto consider = [&](const Sequence& other, bool is_running) {
    const auto theirs = std::span(other.tokens).first(other.prompt_length);
    const std::int64_t common = std::ranges::mismatch(prompt, theirs).in1 - prompt.begin();
    if (common < least_shared) return;
    if (rope.depends_on_length() && rope.frequencies(sequence.prompt_length) != rope.frequencies(other.prompt_length))
      return;
    if (is_running) best.coming = std::max(best.coming, common);
    if (std::min(common, other.cached) <= best.cached) return;
    best.start = other.stretch.start;
    best.cached = std::min(common, other.cached);
  };
  for (const Sequence& other : running_) consider(other, true);
  for (const Sequence& other : departed_) consider(other, false);
  return best;
}

// Gives it a stretch that starts with the prefix, if there is one with room for `growth` more tokens.
bool TextEngine::place(Sequence& sequence, std::int64_t growth, Prefix prefix) {
  const std::int64_t longest = std::min({sequence.prompt_length + sequence.generation.max_tokens - 1,
                                         checkpoint_.architecture.context_length, predictor_->cache_tokens()});
  const std::optional<Stretch> stretch = space_.take(std::min(sequence.length() + growth, longest));
  if (!stretch) return false;
  predictor_->copy_cached(prefix.start, stretch->start, prefix.cached);
  std::erase_if(departed_, [&](const Sequence& other) { return other.stretch.overlaps(*stretch); });
  sequence.stretch = *stretch;
  sequence.cached = prefix.cached;
  return true;
}

// Its stretch is free already.
void TextEngine::leave(std::size_t row) {
  departed_.push_front(std::move(running_[row]));
  if (departed_.size() > most_departed) departed_.pop_back();
  running_.erase(running_.begin() + static_cast<std::ptrdiff_t>(row));
}

// Likewise.
void TextEngine::requeue(std::size_t row) {
  waiting_.push_front(running_[row]);
  leave(row);
}

void TextEngine::make_room() {
  for (std::size_t row = running_.size(); row-- > 0;) {
    Sequence& sequence = running_[row];
    const bool is_too_many = std::cmp_greater_equal(row, max_rows_);
    if (!is_too_many && sequence.length() <= sequence.stretch.size) continue;
    space_.give_back(sequence.stretch);
    if (is_too_many || !place(sequence, sequence.length(), {sequence.stretch.start, sequence.cached})) requeue(row);
  }
}

void TextEngine::admit() {
  std::int64_t unread = 0;
  for (const Sequence& sequence : running_) unread += sequence.length() - sequence.cached - 1;
  while (!waiting_.empty() && std::ssize(running_) < max_rows_ && unread < options_.step_tokens) {
    Sequence& next = waiting_.front();
    const Prefix prefix = find_prefix(next);
    if (prefix.coming >= prefix.cached + least_shared || !place(next, options_.room_to_grow, prefix)) break;
    unread += next.length() - next.cached;
    running_.push_back(std::move(next));
    waiting_.pop_front();
  }
}

std::vector<Row> TextEngine::plan_step() const {
  std::vector<Row> rows;
  std::int64_t spare = options_.step_tokens - 1;  // Beyond the one token that every row gets.
  for (const Sequence& sequence : running_) {
    const std::int64_t extra = std::min(sequence.length() - sequence.cached - 1, spare);
    spare -= extra;
    rows.push_back({sequence.tokens,
                    sequence.prompt_length,
                    sequence.stretch.start,
                    sequence.cached,
                    1 + extra,
                    1,
                    {},
                    sequence.generation.sampling,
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

void TextEngine::start_step() {
  make_room();
  admit();
  const std::vector<Row> rows = plan_step();
  std::vector<std::int64_t> ends(rows.size());
  std::ranges::transform(rows, ends.begin(), &Row::end);
  try {
    Prediction prediction = predictor_->predict(rows);
    started_ = {std::move(prediction), std::move(ends)};
  } catch (const OutOfMemory&) {
    if (!shrink_step()) throw;
  }
}

// Returns the sequences that end with it, oldest first.
std::vector<std::pair<TextEngine::Sequence, TextEngine::End>> TextEngine::finish_step(const Step& step) {
  const std::vector<std::optional<TokenId>> tokens = step.prediction();
  std::vector<std::pair<Sequence, End>> ended;
  for (std::size_t row = tokens.size(); row-- > 0;) {
    running_[row].cached = tokens[row] ? step.ends[row] : 0;  // What has overflowed must serve no other.
    if (const End end = extend(running_[row], tokens[row]); end != End::none) {
      ended.emplace_back(running_[row], end);
      space_.give_back(running_[row].stretch);
      leave(row);
    }
  }
  std::ranges::reverse(ended);
  return ended;
}

std::vector<Json> TextEngine::step() {
  if (!started_) start_step();
  const std::optional<Step> current = std::exchange(started_, std::nullopt);
  if (!current) return {};
  const auto ended = finish_step(*current);
  if (options_.overlaps && busy()) start_step();
  std::vector<Json> replies;
  replies.reserve(ended.size());
  for (const auto& [sequence, end] : ended) replies.push_back(reply_to(sequence, end));
  return replies;
}

EngineProgress TextEngine::progress() const {
  EngineProgress progress;
  for (const Sequence& sequence : running_) progress.advanced.push_back(sequence.id);
  for (const Sequence& sequence : waiting_) progress.waiting.push_back(sequence.id);
  return progress;
}

TextEngine::End TextEngine::extend(Sequence& sequence, std::optional<TokenId> token) const {
  if (!token) return End::not_finite;
  if (sequence.cached < sequence.length()) return End::none;  // It is still reading its prompt.
  sequence.tokens.push_back(*token);
  if (sequence.generation.end_tokens.contains(*token)) return End::end_token;
  if (std::ssize(sequence.completion()) == sequence.generation.max_tokens ||
      sequence.length() == checkpoint_.architecture.context_length || meets_stop_text(sequence)) {
    return End::limit;
  }
  if (sequence.generation.stops_loops && ends_in_loop(sequence.completion())) return End::loop;
  return sequence.length() > predictor_->cache_tokens() ? End::cache_full : End::none;
}

Json TextEngine::reply_to(const Sequence& sequence, End end) const {
  if (end != End::not_finite && end != End::cache_full) return result_of(sequence, end);
  const std::string advice =
      options_.overflow_advice.empty() ? "Check the weights for damage." : options_.overflow_advice;
  const std::string error = end == End::cache_full ? cache_too_small(predictor_->cache_tokens())
                                                   : "the model's output is not a finite number. " + advice;
  return {{"id", sequence.id}, {"error", error}, {"retry", false}};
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

Json TextEngine::result_of(const Sequence& sequence, End end) const {
  const bool ended = end == End::end_token;
  const std::span<const TokenId> completion = sequence.completion();
  const std::string text =
      checkpoint_.prompter.tokenizer().decode(completion.first(completion.size() - (ended ? 1 : 0)));
  const std::size_t stop = find_stop(text, sequence.generation.stop);
  Json meta = {{"prompt_tokens", sequence.prompt_length},
               {"completion_tokens", completion.size()},
               {"finish_reason", ended || stop != std::string::npos ? "stop" : "length"}};
  if (end == End::loop) meta["finish_reason"] = "loop";
  meta.update(options_.meta);
  if (options_.token_ids) {
    meta["prompt_ids"] = std::vector(sequence.tokens.begin(), sequence.tokens.begin() + sequence.prompt_length);
    meta["completion_ids"] = std::vector(completion.begin(), completion.end());
  }
  return {{"id", sequence.id}, {"text", text.substr(0, stop)}, {"meta", meta}};
}

}  // namespace promptherd
