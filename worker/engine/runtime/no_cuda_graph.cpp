// In place of cuda_graph.cpp, where libtorch has no CUDA or CUDA's headers are missing.
#include <stdexcept>

#include "worker/engine/runtime/graph.hpp"

namespace promptherd {

std::unique_ptr<Graph> record_cuda_graph(const std::function<void()>&, Graph*) {
  throw std::runtime_error("this engine was built without CUDA's headers");
}

}  // namespace promptherd
