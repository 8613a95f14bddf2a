#include "worker/engine/embed/torch_embedder.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include <ATen/Parallel.h>

#include "worker/engine/runtime/cpu_tasks.hpp"
#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/runtime/protocol.hpp"

namespace promptherd {
namespace {

// Some texts of a batch, the longest first, and their places in it.
struct BatchPart {
  std::vector<const EncodedText*> texts;
  std::vector<std::size_t> places;
  std::int64_t tokens = 0;
};

// Into parts of about equal work.
std::vector<BatchPart> divide_batch(TextBatch texts, std::int64_t count) {
  std::vector<std::size_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t place) { return texts[place]->tokens.size(); });
  std::vector<BatchPart> parts(std::min(count, std::ssize(texts)));
  for (const std::size_t place : order) {
    BatchPart& part = *std::ranges::min_element(parts, {}, &BatchPart::tokens);
    part.texts.push_back(texts[place]);
    part.places.push_back(place);
    part.tokens += std::ssize(texts[place]->tokens);
  }
  return parts;
}

// A thread that takes some texts through the whole network never waits for the others. That pays if all get their
// share, and otherwise the threads divide each product among them.
std::vector<BatchPart> parts_for_threads(TextBatch texts) {
  const std::int64_t threads = at::get_num_threads();
  std::int64_t tokens = 0;
  std::int64_t longest = 0;
  for (const EncodedText* text : texts) {
    tokens += std::ssize(text->tokens);
    longest = std::max(longest, std::ssize(text->tokens));
  }
  const std::int64_t rounds = (tokens - 1) / (threads * tokens_for_a_thread) + 1;
  const bool is_even = tokens / threads >= std::max(longest - longest / 8, tokens_for_a_thread / 4);
  return divide_batch(texts, is_even ? rounds * threads : 1);
}

class TorchEmbedder : public Embedder {
 public:
  TorchEmbedder(std::unique_ptr<Backbone> backbone, EmbeddingHead head, bool divides)
      : backbone_(std::move(backbone)), head_(std::move(head)), divides_(divides) {}

  PendingVectors embed(TextBatch texts) override {
    std::vector<BatchPart> parts = divides_ ? parts_for_threads(texts) : divide_batch(texts, 1);
    std::vector<at::Tensor> results(parts.size());
    try {
      for_each(std::ssize(parts), [&](std::int64_t number) {
        const c10::InferenceMode inference;
        results[number] = head_(backbone_->states(parts[number].texts), parts[number].texts);
      });
    } catch (const std::exception& error) {
      if (is_out_of_memory(error)) throw OutOfMemory(summary_of(error));
      throw;
    }
    return [parts = std::move(parts), results = std::move(results), count = texts.size()] {
      const c10::InferenceMode inference;
      const std::size_t width = results.front().size(1);
      std::vector<float> vectors(count * width);
      for (std::size_t number = 0; number < parts.size(); ++number) {
        const at::Tensor here = results[number].cpu().contiguous();
        for (std::size_t row = 0; row < parts[number].places.size(); ++row)
          std::copy_n(here.const_data_ptr<float>() + row * width, width, &vectors[parts[number].places[row] * width]);
      }
      return vectors;
    };
  }

  void for_each(std::int64_t count, const std::function<void(std::int64_t)>& task) override {
    constexpr std::int64_t one_at_a_time = INT64_MAX;
    run_in_parallel(count, one_at_a_time, [&](kernels::Range range) {
      for (std::int64_t number = range.first; number < range.end; ++number) task(number);
    });
  }

 private:
  std::unique_ptr<Backbone> backbone_;
  EmbeddingHead head_;
  bool divides_;
};

}  // namespace

std::unique_ptr<Embedder> make_embedder(std::unique_ptr<Backbone> backbone, EmbeddingHead head, const Device& device) {
  return std::make_unique<TorchEmbedder>(std::move(backbone), std::move(head),
                                         device.name == "cpu" && !device.takes_gpu_paths());
}

}  // namespace promptherd
