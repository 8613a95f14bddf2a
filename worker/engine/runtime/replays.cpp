#include "worker/engine/runtime/replays.hpp"

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// For a rehearsal on the CPU. Like a graph, it keeps the work as it was when it was recorded.
struct RehearsedGraph : cuda::Graph {
  explicit RehearsedGraph(std::function<void()> recorded) : work(std::move(recorded)) {}
  void replay() override { work(); }

  std::function<void()> work;
};

}  // namespace

at::Tensor Replays::run(const std::vector<at::Tensor>& inputs, const Work& work) {
  if (!tuning().graphs) return work(inputs);
  std::vector<std::int64_t> key;
  for (const at::Tensor& input : inputs) key.insert(key.end(), input.sizes().begin(), input.sizes().end());
  const auto [entry, is_new] = recordings_.try_emplace(std::move(key));
  Recording& recording = entry->second;
  if (!recording.graph) {
    const at::Tensor result = work(inputs);
    if (!is_new && !recording.was_tried && graphs_.size() < most_graphs_ && result.isfinite().all().item<bool>())
      record(recording, inputs, work, result);
    return result;
  }
  at::_foreach_copy_(recording.inputs, inputs);
  recording.graph->replay();
  return recording.output.clone();
}

void Replays::record(Recording& recording, const std::vector<at::Tensor>& inputs, const Work& work,
                     const at::Tensor& expected) {
  recording.was_tried = true;
  std::string cause = "a replay differs from the work that it recorded";
  try {
    for (const at::Tensor& input : inputs) recording.inputs.push_back(input.clone());
    const auto on_own_tensors = [&recording, work] { recording.output = work(recording.inputs); };
    recording.graph = expected.is_cuda() ? cuda::record_graph(on_own_tensors, graphs_.empty() ? nullptr : graphs_[0])
                                         : std::make_unique<RehearsedGraph>(on_own_tensors);
    recording.graph->replay();
    if (agrees(recording.output, expected)) {
      graphs_.push_back(recording.graph.get());
      return;
    }
  } catch (const std::exception& error) {
    cause = summary_of(error);
  }
  warn_of_fallback("a CUDA graph for one size of batch", cause);
  recording = {.was_tried = true};
}

// The limit stays lowered, so that graphs are not recorded and given up for ever.
void Replays::give_way() {
  if (!graphs_.empty()) most_graphs_ = graphs_.size() / 2;
  graphs_.clear();
  recordings_.clear();
  cuda::empty_cache();  // cuBLAS and cuDNN take some of their memory from the driver.
}

}  // namespace promptherd
