// PyTorch's memory-efficient kernel, which reads sequences of any lengths where they lie in the cache. It serves fp32
// and GPUs before Ampere, in one call for the rows that decode and one for those that read.
#include <algorithm>
#include <map>

#include "worker/engine/runtime/tuning.hpp"
#include "worker/engine/text/attention/attention.hpp"

namespace promptherd {
namespace {

// The kernel wants as many query heads as key heads. So the heads that share a key become more queries.
class RaggedAttention : public Attention {
 public:
  using Attention::Attention;

  at::Tensor attend(const AttentionLayer& layer, const at::Tensor& qkv) override {
    const at::Tensor q = store(layer, qkv).unflatten(1, {shape.kv_heads, shape.sharers()});
    if (layout.readers.empty()) return decode(layer, q);
    const at::Tensor read = prefill(layer, q.slice(0, layout.decoding));
    return with_pictures(layer, q,
                         layout.decoding == 0 ? read : at::cat({decode(layer, q.slice(0, 0, layout.decoding)), read}));
  }

 private:
  struct Sequences {
    at::Tensor query_starts;  // Both have one more, for the end.
    at::Tensor key_starts;
    at::Tensor key_lengths;
    std::int64_t most_queries = 0;
  };

  // q: [queries, kv_heads, D].
  at::Tensor run(const AttentionLayer& layer, const at::Tensor& q, const Sequences& sequences, bool is_causal) const {
    constexpr int causal_from_bottom_right = 2;
    const auto window = is_causal && layer.window > 0 ? std::optional(layer.window) : std::nullopt;
    return std::get<0>(at::_efficient_attention_forward(
                           q.contiguous().unsqueeze(0), cache.keys(layer.index).unsqueeze(0),
                           cache.values(layer.index).unsqueeze(0), {}, sequences.query_starts, sequences.key_starts,
                           sequences.most_queries, cache.tokens(), 0, is_causal ? causal_from_bottom_right : 0, false,
                           layer.scale, sequences.key_lengths, window))
        .squeeze(0);
  }

  // A row is one sequence, so its keys are read once. q: [rows, kv_heads, sharers, D].
  at::Tensor decode(const AttentionLayer& layer, const at::Tensor& q) {
    Sequences& rows = decoding_[layer.window];
    if (!rows.key_lengths.defined()) {
      const auto [starts, lengths] = visible(layer.window);
      rows = {at::arange(layout.decoding + 1, starts.options().dtype(at::kInt)) * shape.sharers(),
              at::constant_pad_nd(starts, {0, 1}, cache.tokens()).to(at::kInt), lengths.to(at::kInt), shape.sharers()};
    }
    const at::Tensor mixed = run(layer, q.transpose(1, 2).flatten(0, 1), rows, false);
    return mixed.unflatten(0, {-1, shape.sharers()}).transpose(1, 2).flatten(1);
  }

  // For the causal mask, a row is one sequence for each sharer. q: [tokens, kv_heads, sharers, D].
  at::Tensor prefill(const AttentionLayer& layer, const at::Tensor& q) {
    if (!reading_.key_lengths.defined()) reading_ = list_readers(q.device());
    const at::Tensor mixed = run(layer, q.permute({2, 0, 1, 3}).flatten(0, 1), reading_, true);
    return mixed.unflatten(0, {shape.sharers(), -1}).permute({1, 2, 0, 3}).flatten(1);
  }

  Sequences list_readers(at::Device device) const {
    std::vector<std::int64_t> query_starts = {0};
    std::vector<std::int64_t> key_starts;
    std::vector<std::int64_t> key_lengths;
    for (std::int64_t sharer = 0; sharer < shape.sharers(); ++sharer) {
      for (const Layout::Reader& reader : layout.readers) {
        query_starts.push_back(query_starts.back() + reader.tokens);
        key_starts.push_back(reader.start);
        key_lengths.push_back(reader.length);
      }
    }
    key_starts.push_back(cache.tokens());
    const auto on_device = [&](const std::vector<std::int64_t>& numbers) {
      return upload(at::tensor(numbers, at::kInt), device);
    };
    return {on_device(query_starts), on_device(key_starts), on_device(key_lengths),
            std::ranges::max(layout.readers, {}, &Layout::Reader::tokens).tokens};
  }

  std::map<std::int64_t, Sequences> decoding_;  // By the window.
  Sequences reading_;
};

}  // namespace

std::optional<AttentionBackend> ragged_attention(const Architecture& shape, const Device& device) {
  if (!device.takes_gpu_paths() || shape.head_width % 8 != 0) return std::nullopt;
  return AttentionBackend{"attention within the cache", begin_attention<RaggedAttention>, true};
}

}  // namespace promptherd
