#include "worker/engine/runtime/replays.hpp"

#include "worker/engine/runtime/protocol.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// For a rehearsal on the CPU. Like a graph, it keeps the work as it was when it was recorded.
struct RehearsedGraph : Graph {
  explicit RehearsedGraph(std::function<void()> recorded) : work(std::move(recorded)) {}
  void replay() override { work(); }

  std::function<void()> work;
};

}  // namespace

at::Tensor Replays::run(const std::vector<at::Tensor>& inputs, const Work& work, std::int64_t variant) {
  if (!tuning().graphs) return work(inputs);
  std::vector<std::int64_t> key = {variant};
  for (const at::Tensor& input : inputs) key.insert(key.end(), input.sizes().begin(), input.sizes().end());
  const auto [entry, is_new] = recordings_.try_emplace(std::move(key));
  Recording& recording = entry->second;
  if (!recording.graph) {
    const at::Tensor result = work(inputs);
    if (!is_new && graphs_.size() < most_graphs_ && result.isfinite().all().item<bool>())
      record(recording, inputs, work, result);
    return result;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) recording.inputs[i].copy_(inputs[i]);
  recording.graph->replay();
  return recording.output.clone();
}

void Replays::record(Recording& recording, const std::vector<at::Tensor>& inputs, const Work& work,
                     const at::Tensor& expected) {
  try {
    for (const at::Tensor& input : inputs) recording.inputs.push_back(input.clone());
    const auto on_own_tensors = [&recording, work] { recording.output = work(recording.inputs); };
    recording.graph = expected.is_cuda() ? record_cuda_graph(on_own_tensors, graphs_.empty() ? nullptr : graphs_[0])
                                         : std::make_unique<RehearsedGraph>(on_own_tensors);
    graphs_.push_back(recording.graph.get());
    recording.graph->replay();
    if (agrees(recording.output, expected)) return;
    warn_of_fallback("CUDA graphs", "a replay differs from the work that it recorded");
  } catch (const std::exception& error) {
    warn_of_fallback("CUDA graphs", summary_of(error));
  }
  tuning().graphs = false;
  graphs_.clear();
  recordings_.clear();
}

}  // namespace promptherd
