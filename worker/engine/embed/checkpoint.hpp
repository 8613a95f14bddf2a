#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>

#include "worker/engine/embed/embedder.hpp"
#include "worker/engine/embed/encoder_shape.hpp"
#include "worker/engine/embed/modules.hpp"
#include "worker/engine/text/architecture.hpp"
#include "worker/engine/tokenizer/tokenizer.hpp"

namespace promptherd {

// What one request's parameters come to.
struct EmbeddingSettings {
  std::string prompt;  // It is put before the text.
  bool truncates = false;
  bool normalizes = false;
  std::optional<std::int64_t> dimensions;
};

// Whether the folder has sentence-transformers' files, or holds an encoder, which can do nothing else.
bool is_embedding_model(const std::filesystem::path& folder);

// All that an embedding model's folder holds, bar the weights. Several threads may use it at once.
class EmbeddingCheckpoint {
 public:
  using Shape = std::variant<EncoderShape, Architecture>;

  // Refuses a folder that the engine cannot run, naming the file and the setting.
  explicit EmbeddingCheckpoint(const std::filesystem::path& folder);

  const Shape& shape() const { return shape_; }
  const SentenceModules& modules() const { return modules_; }
  const std::string& model_type() const { return model_type_; }
  std::int64_t max_tokens() const { return max_tokens_; }

  // Refuses parameters that the model cannot follow.
  EmbeddingSettings settle(const Json& params) const;

  // Refuses a text that is too long and may not be cut, or that leaves nothing to pool.
  EncodedText encode(const std::string& text, const EmbeddingSettings& settings) const;

  // What --check prints.
  Json describe() const;

 private:
  EmbeddingCheckpoint(const std::filesystem::path& folder, const Settings& config);
  std::vector<TokenId> tokens_of(const std::string& text) const;

  std::string model_type_;
  Shape shape_;
  SentenceModules modules_;
  Tokenizer tokenizer_;
  bool has_modules_;
  std::int64_t vocabulary_ = 0;
  std::int64_t max_tokens_ = 0;
};

}  // namespace promptherd
