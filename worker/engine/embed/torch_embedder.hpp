#pragma once

#include <memory>

#include "worker/engine/embed/backbone.hpp"
#include "worker/engine/embed/head.hpp"

namespace promptherd {

// What one thread of the CPU computes at a time. That many rows reuse each weight enough, and stay in its caches.
inline constexpr std::int64_t tokens_for_a_thread = 288;

std::unique_ptr<Embedder> make_embedder(std::unique_ptr<Backbone> backbone, EmbeddingHead head, const Device& device);

}  // namespace promptherd
