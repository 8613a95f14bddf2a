#include "worker/engine/text/text_engine.hpp"

#include <algorithm>
#include <iostream>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "common/base/params.hpp"

namespace promptherd {

TextEngine::TextEngine(TextCheckpoint checkpoint, std::unique_ptr<Predictor> predictor, TextEngineOptions options)
    : checkpoint_(std::move(checkpoint)),
      grammars_(checkpoint_.prompter.tokenizer(), checkpoint_.architecture.vocabulary),
      predictor_(std::move(predictor)),
      options_(std::move(options)),
      max_rows_(options_.capacity),
      cache_(*predictor_, options_.kept_tokens) {}

void TextEngine::add(const Request& request) {
  Declaration::of_builtin(Task::generate).check(request.params, ParamScope::campaign);
  Declaration::check_together(request.params);
  const Settings params(request.params, "the parameters");
  EncodedPrompt prompt = checkpoint_.prompter.encode(request);
  auto sequence = std::make_unique<Sequence>(checkpoint_, grammars_, request, params, std::move(prompt),
                                             predictor_->cache_tokens());
  if (sequence->is_done()) {
    done_.push_back(std::move(sequence));
  } else {
    waiting_.push_back(std::move(sequence));
  }
}

// Whether it can go on with what it has in the cache.
bool TextEngine::find_room_for(const Running& running) {
  const Sequence& sequence = *running.sequence;
  if (sequence.is_beyond_rereading() != running.is_beyond_rereading) return false;
  return sequence.length() <= running.slot->second.stretch.size ||
         cache_.grow(running.slot, std::min(2 * sequence.length(), sequence.longest()), sequence.cached());
}

void TextEngine::make_room() {
  for (std::size_t row = running_.size(); row-- > 0;) {
    if (std::cmp_less(row, max_rows_) && find_room_for(running_[row])) continue;
    cache_.release(running_[row].slot);
    waiting_.push_front(std::move(running_[row].sequence));
    running_.erase(running_.begin() + static_cast<std::ptrdiff_t>(row));
  }
}

void TextEngine::admit() {
  std::int64_t unread = 0;
  for (const Running& running : running_) unread += running.sequence->length() - running.sequence->cached() - 1;
  while (!waiting_.empty() && std::ssize(running_) < max_rows_ && unread < options_.step_tokens) {
    Sequence& next = *waiting_.front();
    const auto slot = cache_.admit(next.key(), std::min(next.length() + options_.room_to_grow, next.longest()),
                                   [&](std::int64_t tokens) { return next.usable(tokens); });
    if (!slot) break;
    next.resume_from((*slot)->second.cached);
    unread += next.length() - next.cached();
    running_.push_back({std::move(waiting_.front()), *slot, next.is_beyond_rereading()});
    waiting_.pop_front();
  }
}

TextEngine::Step TextEngine::plan_step() const {
  // Beyond the one that every row gets. An output is as large as the vocabulary, and so takes far more memory.
  std::int64_t spare_tokens = options_.step_tokens - 1;
  std::int64_t spare_outputs = options_.step_tokens / 4;
  std::vector<Row> rows;
  for (const Running& running : running_) {
    Row& row = rows.emplace_back(running.sequence->plan(spare_tokens, spare_outputs));
    row.start = running.slot->second.stretch.start;
    spare_tokens -= std::min(row.count - 1, spare_tokens);
    spare_outputs -= std::clamp<std::int64_t>(row.outputs - 1, 0, spare_outputs);
  }
  Step step;
  step.owners.resize(rows.size());
  std::iota(step.owners.begin(), step.owners.end(), 0);
  std::ranges::stable_partition(step.owners, [&](std::size_t owner) { return rows[owner].count == 1; });
  for (const std::size_t owner : step.owners) step.rows.push_back(std::move(rows[owner]));
  return step;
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
  if (running_.empty()) return;
  Step step = plan_step();
  try {
    step.prediction = predictor_->predict(step.rows);
    started_ = std::move(step);
  } catch (const OutOfMemory&) {
    if (!shrink_step()) throw;
  }
}

void TextEngine::finish_step(const Step& step) {
  std::vector<Outcome> outcomes = step.prediction();
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const Row& row = step.rows[i];
    const Running& running = running_[step.owners[i]];
    // What has overflowed must serve no other, and only an output shows that.
    if (row.outputs > 0) running.slot->second.cached = outcomes[i].is_finite ? row.end() : 0;
    running.sequence->advance(row, std::move(outcomes[i]));
  }
  for (Running& running : running_) {
    if (!running.sequence->is_done()) continue;
    cache_.release(running.slot);
    done_.push_back(std::move(running.sequence));
  }
  std::erase_if(running_, [](const Running& running) { return running.sequence == nullptr; });
}

std::vector<Json> TextEngine::step() {
  if (!started_) start_step();
  if (const std::optional<Step> current = std::exchange(started_, std::nullopt)) {
    finish_step(*current);
    if (options_.overlaps) start_step();
  }
  std::vector<Json> replies;
  for (const auto& sequence : std::exchange(done_, {})) replies.push_back(sequence->reply(options_.replies));
  return replies;
}

EngineProgress TextEngine::progress() const {
  EngineProgress progress;
  for (const Running& running : running_) progress.advanced.push_back(running.sequence->id());
  for (const auto& sequence : waiting_) progress.waiting.push_back(sequence->id());
  return progress;
}

}  // namespace promptherd
