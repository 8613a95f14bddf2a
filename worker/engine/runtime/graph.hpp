#pragma once

#include <functional>
#include <memory>

namespace promptherd {

// The kernels that some work launched, with their arguments as they were.
class Graph {
 public:
  virtual ~Graph() = default;
  virtual void replay() = 0;
};

// Runs `work` once, and then records it. With a `sibling` the two share their working memory, so a replay of one spoils
// the output of the other. Throws if that fails, or if this build has no CUDA graphs.
std::unique_ptr<Graph> record_cuda_graph(const std::function<void()>& work, Graph* sibling);

}  // namespace promptherd
