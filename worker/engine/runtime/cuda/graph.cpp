// The one file that needs CUDA's headers. It calls libtorch alone, and so needs no CUDA library to link.
#include "worker/engine/runtime/cuda/graph.hpp"

#include <exception>

#include <ATen/cuda/CUDAGraph.h>
#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDACachingAllocator.h>

namespace promptherd::cuda {
namespace {

struct CudaGraph : Graph {
  void replay() override { graph.replay(); }

  at::cuda::CUDAGraph graph;
};

}  // namespace

std::unique_ptr<Graph> record_graph(const std::function<void()>& work, Graph* sibling) {
  // The default stream cannot be recorded. Libraries set themselves up on another at their first call there.
  static const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool();
  // Each stream and the graphs have a cache of their own, and would each keep the work's memory.
  c10::cuda::device_synchronize();
  empty_cache();
  const c10::StreamGuard on_side_stream(stream.unwrap());
  work();
  c10::cuda::device_synchronize();
  empty_cache();

  auto recorded = std::make_unique<CudaGraph>();
  const auto pool =
      sibling == nullptr ? at::cuda::graph_pool_handle() : dynamic_cast<CudaGraph&>(*sibling).graph.pool();
  recorded->graph.capture_begin(pool, cudaStreamCaptureModeThreadLocal);
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  recorded->graph.capture_end();
  if (failure) std::rethrow_exception(failure);
  return recorded;
}

void* current_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

void empty_cache() { c10::cuda::CUDACachingAllocator::emptyCache(); }

}  // namespace promptherd::cuda
