#include "worker/engine/runtime/cpu_tasks.hpp"

#include <algorithm>
#include <atomic>

#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {

bool suits_kernels(const at::Tensor& x, std::int64_t row_length) {
  return tuning().cpu_kernels && x.is_cpu() && x.scalar_type() != at::kHalf && row_length % kernels::lanes == 0;
}

bool suits_panels(const at::Tensor& weight) {
  return suits_kernels(weight, 0) && weight.scalar_type() == at::kFloat && weight.size(0) % kernels::panel_width == 0;
}

at::Tensor in_panels(const at::Tensor& weight) {
  return weight.flatten(1).unflatten(0, {-1, kernels::panel_width}).transpose(1, 2).contiguous();
}

void run_in_parallel(std::int64_t count, std::int64_t item_size, const std::function<void(kernels::Range)>& task) {
  constexpr std::int64_t range_size = 16'384;
  const std::int64_t step = std::max<std::int64_t>(range_size / std::max<std::int64_t>(item_size, 1), 1);
  const std::int64_t threads = std::min<std::int64_t>(at::get_num_threads(), count / step);
  if (threads < 2) {
    task({0, count});
    return;
  }
  // at::parallel_for is inlined, and would tie the build to libtorch's own OpenMP. An iterator's loop lies within it.
  std::atomic<std::int64_t> next = 0;
  const at::Tensor one_for_each_thread = at::empty({threads}, at::kByte);
  at::TensorIteratorConfig()
      .check_all_same_dtype(false)
      .resize_outputs(false)
      .add_output(one_for_each_thread)
      .build()
      .for_each(
          [&](char**, const std::int64_t*, std::int64_t, std::int64_t) {
            for (std::int64_t first = 0; (first = next.fetch_add(step)) < count;)
              task({first, std::min(first + step, count)});
          },
          1);
}

}  // namespace promptherd
