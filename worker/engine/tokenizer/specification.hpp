#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "worker/engine/tokenizer/added_tokens.hpp"
#include "worker/engine/tokenizer/bpe.hpp"

namespace promptherd {

struct TokenizerSpecification {
  Vocabulary vocabulary;
  Merges merges;
  Json stages = Json::object();  // tokenizer.json without its large tables.
  std::vector<AddedToken> added_tokens;
  std::map<std::string, std::string> named_tokens;  // "bos_token" and the like.
};

// The tokenizer that transformers' AutoTokenizer builds from a folder. That is not always what tokenizer.json
// says: some tokenizer classes keep its vocabulary and bring their own stages. `model_type` is config.json's,
// or "clip" for the tokenizer of a diffusers pipeline.
TokenizerSpecification read_tokenizer(const std::filesystem::path& folder, const std::string& model_type);

}  // namespace promptherd
