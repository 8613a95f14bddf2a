#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/text/rope.hpp"

namespace promptherd {

// The shape of a network, as config.json describes it.
struct Architecture {
  std::int64_t sharers() const { return heads / kv_heads; }  // How many heads share each key.

  std::string model_type;  // "llama", "mistral", "qwen2", "qwen3" or "gpt2".
  std::string name;        // The class in transformers, such as "LlamaForCausalLM".
  std::int64_t vocabulary = 0;
  std::int64_t context_length = 0;
  std::int64_t layers = 0;
  std::int64_t width = 0;
  std::int64_t mlp_width = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_width = 0;
  std::vector<std::int64_t> windows;  // By layer: how many tokens one attends to, itself included; 0 for all.
  std::string activation;
  double norm_eps = 0;
  bool tied_embeddings = false;

  // The Llama family alone.
  Rope rope;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  bool qk_norm = false;

  // GPT-2 alone: what attention scores are divided by.
  bool scale_by_head_width = true;
  bool scale_by_depth = false;
};

// Refuses sizes that do not fit together, and any architecture or setting that we lack, by name.
Architecture read_architecture(const Settings& config);

}  // namespace promptherd
