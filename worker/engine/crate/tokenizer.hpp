// The C interface of Hugging Face's `tokenizers`. Several threads may share a tokenizer that none of them changes.
#pragma once

#include <cstdint>

#include "worker/engine/crate/call.hpp"

namespace promptherd::crate {

struct Tokenizer;

extern "C" {

// `file` is the content of a tokenizer.json. Its truncation, padding and dropout are switched off.
Tokenizer* tokenizer_new(Slice<char> file, Sink sink);
void tokenizer_free(Tokenizer* tokenizer);

// Gives JSON: "normalizer", "pre_tokenizer" and "added_tokens", as tokenizer.json has them.
bool tokenizer_describe(const Tokenizer* tokenizer, Sink sink);

// `changes` is JSON. Its "normalizer", "pre_tokenizer" and "decoder" replace those stages. Its "added_tokens" keep the
// ids that they have, or get the next free ones.
bool tokenizer_change(Tokenizer* tokenizer, Slice<char> changes, Sink sink);

// Gives the ids as the bytes of 64-bit integers. `mark` is removed from the text once the added tokens are found.
bool tokenizer_encode(const Tokenizer* tokenizer, Slice<char> text, Slice<char> mark, bool framed, Sink sink);

bool tokenizer_decode(const Tokenizer* tokenizer, Slice<std::int64_t> ids, bool with_special, Sink sink);

// The id of the token that is spelled so, or -1.
std::int64_t tokenizer_find(const Tokenizer* tokenizer, Slice<char> token);

bool text_lower_case(Slice<char> text, Sink sink);
}

}  // namespace promptherd::crate
