// What sentence-transformers' files say about making one vector of a text.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace promptherd {

enum class PoolingMode { cls, max, mean, mean_sqrt_len_tokens, weighted_mean, last_token };

struct DenseModule {
  std::filesystem::path folder;
  std::int64_t in = 0;
  std::int64_t out = 0;
  bool has_bias = true;
  bool has_residual = false;
  bool normalizes_input = false;  // A Normalize module comes before it.
  std::string activation;         // The class in torch.nn, such as "Tanh".
};

struct SentenceModules {
  std::map<std::string, std::string> prompts;  // By name: what is put before a text.
  std::string default_prompt_name;             // Empty for none.
  bool lowers_case = false;
  std::optional<std::int64_t> max_tokens;

  std::vector<PoolingMode> pooling = {PoolingMode::mean};  // Their vectors lie side by side.
  bool pools_prompt = true;
  std::vector<DenseModule> dense;
  bool normalizes = false;      // The last module is Normalize.
  std::int64_t dimensions = 0;  // How many of the last module's numbers are kept.
};

// `width` is that of the network's states. Without a modules.json, the vector is their mean.
// Refuses a module or a setting that we lack, by name.
SentenceModules read_sentence_modules(const std::filesystem::path& folder, std::int64_t width);

}  // namespace promptherd
