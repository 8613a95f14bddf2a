// Between ATen and the kernels of kernels/.
#pragma once

#include <cstdint>
#include <functional>

#include <ATen/ATen.h>

#include "worker/engine/kernels/kernels.hpp"

namespace promptherd {

// Whether tuning lets the kernels take this tensor, whose rows they go through in steps of their width.
bool suits_kernels(const at::Tensor& x, std::int64_t row_length);

inline kernels::Numbers numbers_of(const at::Tensor& x) { return {x.data_ptr(), x.scalar_type() == at::kBFloat16}; }

// Whether the kernels multiply by this weight, which is [out, ...]. If so, they take it as in_panels() gives it.
bool suits_panels(const at::Tensor& weight);
at::Tensor in_panels(const at::Tensor& weight);

// Calls `task` with ranges that cover 0 to `count`, on libtorch's threads. One item goes through about `item_size`
// numbers, which decides how many make a range.
void run_in_parallel(std::int64_t count, std::int64_t item_size, const std::function<void(kernels::Range)>& task);

}  // namespace promptherd
