// The C interface of llguidance. A matcher is a grammar with a place in it, and is for one thread at a time.
#pragma once

#include <cstdint>

#include "worker/engine/crate/tokenizer.hpp"

namespace promptherd::crate {

struct GrammarFactory;
struct Matcher;

extern "C" {

// Masks will cover at least `size` tokens. No token below `size` counts as an end token.
GrammarFactory* grammar_factory_new(const Tokenizer* tokenizer, std::size_t size, Sink sink);
void grammar_factory_free(GrammarFactory* factory);

// `kind` is "json_schema" or "regex". A matcher may outlive its factory, and a copy shares nothing that changes.
Matcher* matcher_new(const GrammarFactory* factory, Slice<char> kind, Slice<char> grammar, Sink sink);
Matcher* matcher_copy(const Matcher* matcher, Sink sink);
void matcher_free(Matcher* matcher);

// Both give the bytes of 32-bit integers: a bit for each token that may come next, and the tokens that must.
bool matcher_mask(Matcher* matcher, bool* may_end, Sink sink);
bool matcher_forced(Matcher* matcher, Sink sink);

// `is_over` says that nothing can follow.
bool matcher_accept(Matcher* matcher, Slice<std::uint32_t> tokens, bool* is_over, Sink sink);
}

}  // namespace promptherd::crate
