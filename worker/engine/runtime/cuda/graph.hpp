#pragma once

#include <functional>
#include <memory>

namespace promptherd::cuda {

// The kernels that some work launched, with their arguments as they were.
class Graph {
 public:
  virtual ~Graph() = default;
  virtual void replay() = 0;
};

// Runs `work` once, and then records it. With a `sibling` the two share their working memory, so a replay of one spoils
// the output of the other. Throws if that fails, or if this build has no CUDA graphs.
std::unique_ptr<Graph> record_graph(const std::function<void()>& work, Graph* sibling);

// Where libtorch launches its kernels now, as a CUstream.
void* current_stream();

// Hands back to the driver what libtorch keeps for later.
void empty_cache();

}  // namespace promptherd::cuda
