#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/runtime/cuda/graph.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/protocol.hpp"

namespace promptherd {

// Runs work that recurs with inputs of the same shapes, as a CUDA graph where tuning allows: one launch in place of
// thousands. A new graph must first give what the work itself gives, or those shapes go without one.
class Replays {
 public:
  // Depends on nothing that changes but its inputs, never waits for the device, and may be run twice to no harm.
  using Work = std::function<at::Tensor(const std::vector<at::Tensor>&)>;

  explicit Replays(std::size_t most_graphs) : most_graphs_(most_graphs) {}

  at::Tensor run(const std::vector<at::Tensor>& inputs, const Work& work);

  // Calls `task`, which may be run twice to no harm. If memory runs out, the graphs give theirs up for a second try.
  // If that fails too, it throws OutOfMemory.
  template <class Task>
  auto within_memory(const Task& task) {
    for (bool is_last = false;; is_last = true) {
      try {
        return task();
      } catch (const std::exception& error) {
        if (!is_out_of_memory(error)) throw;
        if (is_last) throw OutOfMemory(summary_of(error));
        give_way();
      }
    }
  }

 private:
  struct Recording {
    bool was_tried = false;
    std::vector<at::Tensor> inputs;
    at::Tensor output;
    std::unique_ptr<cuda::Graph> graph;
  };

  void record(Recording& recording, const std::vector<at::Tensor>& inputs, const Work& work,
              const at::Tensor& expected);
  void give_way();

  std::size_t most_graphs_;
  std::vector<cuda::Graph*> graphs_;
  std::map<std::vector<std::int64_t>, Recording> recordings_;  // Also of work that has been seen only once.
};

}  // namespace promptherd
