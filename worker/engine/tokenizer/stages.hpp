// The stages around the BPE model, each made from its entry in tokenizer.json. An empty entry gives the
// default, and a kind of stage that we lack is refused by name.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/unicode/regex.hpp"

namespace promptherd {

struct Piece {
  std::string text;
  bool starts_text = false;
};

using Normalizer = std::function<std::string(std::string)>;
using PreTokenizer = std::function<std::vector<Piece>(const Piece&)>;
using Decoder = std::function<std::vector<std::string>(std::vector<std::string>)>;

Normalizer make_normalizer(const Settings& entry);
PreTokenizer make_pre_tokenizer(const Settings& entry);
Decoder make_decoder(const Settings& entry);

// The `pattern` of a Replace or Split entry.
Regex pattern_of(const Settings& entry);

// Where a Metaspace entry puts a space before a piece: "always", "first" or "never".
std::string prepend_scheme_of(const Settings& entry);

}  // namespace promptherd
