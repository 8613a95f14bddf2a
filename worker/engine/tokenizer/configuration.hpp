// What the files beside tokenizer.json add to it, as transformers' AutoTokenizer reads them.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "common/base/json.hpp"

namespace promptherd {

struct TokenizerChanges {
  Json stages;  // Those to replace, and the "added_tokens" to add, as tokenizer.json would have them.
  std::map<std::string, std::string> named_tokens;  // "bos_token" and the like.
};

// `stages` is tokenizer.json without its model. That file decides how a text is split. The configured class may only
// set the options of its own scheme, such as add_prefix_space, and counts for nothing if the file has another scheme.
TokenizerChanges read_tokenizer_changes(const std::filesystem::path& folder, const std::string& model_type,
                                        const Json& stages);

// A tokenizer.json made of vocab.json and merges.txt, the layout in which most diffusers pipelines are published.
std::string clip_tokenizer_json(const std::filesystem::path& folder);

}  // namespace promptherd
