// In place of graph.cpp, where libtorch has no CUDA or CUDA's headers are missing.
#include <stdexcept>

#include "worker/engine/runtime/cuda/graph.hpp"

namespace promptherd::cuda {

std::unique_ptr<Graph> record_graph(const std::function<void()>&, Graph*) {
  throw std::runtime_error("this engine was built without CUDA's headers");
}

void* current_stream() { return nullptr; }  // Only a recording leaves the default one.

void empty_cache() {}

}  // namespace promptherd::cuda
