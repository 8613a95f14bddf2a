#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/runtime/graph.hpp"

namespace promptherd {

// Runs work that recurs with inputs of the same shapes, as a CUDA graph where tuning allows: one launch in place of
// thousands. A new graph must first give what the work itself gives, or there are no more graphs.
class Replays {
 public:
  // Depends on nothing that changes but its inputs, never waits for the device, and may be run twice to no harm.
  using Work = std::function<at::Tensor(const std::vector<at::Tensor>&)>;

  explicit Replays(std::size_t most_graphs) : most_graphs_(most_graphs) {}

  // `variant` tells apart works whose inputs have the same shapes.
  at::Tensor run(const std::vector<at::Tensor>& inputs, const Work& work, std::int64_t variant = 0);

 private:
  struct Recording {
    std::vector<at::Tensor> inputs;
    at::Tensor output;
    std::unique_ptr<Graph> graph;
  };

  void record(Recording& recording, const std::vector<at::Tensor>& inputs, const Work& work,
              const at::Tensor& expected);

  std::size_t most_graphs_;
  std::vector<Graph*> graphs_;
  std::map<std::vector<std::int64_t>, Recording> recordings_;  // Without a graph for work that has been seen once.
};

}  // namespace promptherd
