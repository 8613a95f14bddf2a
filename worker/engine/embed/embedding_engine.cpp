#include "worker/engine/embed/embedding_engine.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iostream>
#include <iterator>
#include <ranges>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/crate/base64.hpp"

namespace promptherd {
namespace {

// A list of numbers would take the host longer to write and read than a GPU needs to compute it.
std::string floats_in_base64(std::span<const float> numbers) {
  static_assert(std::endian::native == std::endian::little);
  std::string text;
  crate::base64_encode(crate::lend(std::as_bytes(numbers)), crate::into(text));
  return text;
}

Json final_failure(const Json& id, const std::string& error) {
  return {{"id", id}, {"error", error}, {"retry", false}};
}

}  // namespace

EmbeddingEngine::EmbeddingEngine(EmbeddingCheckpoint checkpoint, std::unique_ptr<Embedder> embedder,
                                 EmbeddingEngineOptions options)
    : checkpoint_(std::move(checkpoint)), embedder_(std::move(embedder)), options_(std::move(options)) {}

void EmbeddingEngine::add(const Request& request) {
  if (!request.messages.is_null()) refuse("an embedding model takes no conversation. Give it one text.");
  if (!request.attachments.empty()) refuse("an embedding model takes only text. Leave the attachments out.");
  EmbeddingSettings settings = checkpoint_.settle(request.params);
  arrived_.push_back({request.id, request.prompt, std::move(settings)});
}

std::vector<Json> EmbeddingEngine::step() {
  std::vector<Json> replies;
  encode_arrivals(replies);
  const Batch finished = options_.overlaps ? std::exchange(running_, {}) : start_batch(replies);
  std::vector<float> vectors = finished.texts.empty() ? std::vector<float>() : finished.vectors();
  if (options_.overlaps) running_ = start_batch(replies);
  for (std::size_t row = 0; row < finished.texts.size(); ++row) {
    const std::size_t width = vectors.size() / finished.texts.size();
    replies.push_back(reply_to(finished.texts[row], std::span(vectors).subspan(row * width, width)));
  }
  return replies;
}

EngineProgress EmbeddingEngine::progress() const {
  EngineProgress progress;
  for (const Text& text : running_.texts) progress.advanced.push_back(text.id);
  for (const Text& text : waiting_) progress.waiting.push_back(text.id);
  return progress;
}

void EmbeddingEngine::encode_arrivals(std::vector<Json>& replies) {
  embedder_->for_each(std::ssize(arrived_), [&](std::int64_t place) {
    Text& text = arrived_[place];
    try {
      text.encoded = checkpoint_.encode(std::exchange(text.text, {}), text.settings);
    } catch (const Error& error) {
      text.problem = error.what();
    }
  });
  for (Text& text : std::exchange(arrived_, {})) {
    if (text.problem.empty()) {
      waiting_.push_back(std::move(text));
    } else {
      replies.push_back(final_failure(text.id, text.problem));
    }
  }
}

// Empty if nothing waits, or if memory ran out. A later step then tries again.
EmbeddingEngine::Batch EmbeddingEngine::start_batch(std::vector<Json>& replies) {
  // The worker sends a new text only for one that has been answered, so half of them must be left for the next batch.
  const std::size_t most_texts = options_.overlaps ? (options_.capacity + 1) / 2 : options_.capacity;
  const auto length = [](const Text& text) { return std::ssize(text.encoded.tokens); };
  Batch batch;
  std::int64_t tokens = 0;
  while (!waiting_.empty() && batch.texts.size() < most_texts &&
         (tokens == 0 || tokens + length(waiting_.front()) <= options_.batch_tokens)) {
    tokens += length(batch.texts.emplace_back(std::move(waiting_.front())));
    waiting_.pop_front();
  }
  if (batch.texts.empty()) return batch;
  std::vector<const EncodedText*> encoded;
  encoded.reserve(batch.texts.size());
  for (const Text& text : batch.texts) encoded.push_back(&text.encoded);
  try {
    batch.vectors = embedder_->embed(encoded);
    return batch;
  } catch (const OutOfMemory&) {
    if (batch.texts.size() == 1) {  // Another job may have more memory, so this may be retried.
      replies.push_back({{"id", batch.texts.front().id},
                         {"error", fmt::format("this job has too little memory for one text of {}. Split it, or use a "
                                               "pool with more memory.",
                                               count_of(tokens, "token"))}});
      return {};
    }
    options_.batch_tokens = tokens / 2;
    std::cerr << fmt::format("warning: memory ran out, so a batch now has at most {}.\n",
                             count_of(tokens / 2, "token"));
    std::ranges::move(std::views::reverse(batch.texts), std::front_inserter(waiting_));
    return {};
  }
}

Json EmbeddingEngine::reply_to(const Text& text, std::span<float> vector) const {
  if (text.settings.dimensions) vector = vector.first(*text.settings.dimensions);
  double squares = 0;
  for (const double number : vector) squares += number * number;
  if (!std::isfinite(squares)) {
    return final_failure(
        text.id, "the embedding has values that are not finite numbers. " +
                     (options_.overflow_advice.empty() ? "Check the weights for damage." : options_.overflow_advice));
  }
  const auto scale = static_cast<float>(text.settings.normalizes ? 1 / std::max(std::sqrt(squares), 1e-12) : 1);
  for (float& number : vector) number *= scale;
  vector = vector.first(std::min(std::ssize(vector), checkpoint_.modules().dimensions));

  Json meta = {{"prompt_tokens", text.encoded.tokens.size()}};
  if (text.encoded.dropped > 0) meta["dropped_tokens"] = text.encoded.dropped;
  meta.update(options_.meta);
  if (options_.token_ids) meta["prompt_ids"] = text.encoded.tokens;
  Json reply;
  reply["id"] = text.id;
  reply["meta"] = std::move(meta);
  reply["embedding"] = floats_in_base64(vector);
  return reply;
}

}  // namespace promptherd
