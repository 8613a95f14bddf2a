#include "worker/engine/runtime/weights.hpp"

#include <cstring>

#include <fmt/ranges.h>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

at::Tensor view_of(const StoredTensor& stored, at::ScalarType type) {
  if (reinterpret_cast<std::uintptr_t>(stored.data.get()) % at::elementSize(type) == 0) {
    return at::from_blob(stored.data.get(), stored.shape, [keep = stored.data](void*) {}, type);
  }
  // Early writers of the format did not pad the header, and kernels assume aligned elements.
  at::Tensor copy = at::empty(stored.shape, type);
  std::memcpy(copy.data_ptr(), stored.data.get(), copy.nbytes());
  return copy;
}

}  // namespace

Weights::Weights(StoredTensors tensors, at::TensorOptions options)
    : tensors_(std::make_shared<const StoredTensors>(std::move(tensors))), options_(options) {}

Weights Weights::operator/(const std::string& prefix) const {
  Weights part = *this;
  part.prefix_ += prefix + ".";
  return part;
}

at::Tensor Weights::get(const std::string& name, at::IntArrayRef shape) const {
  static const std::map<std::string, at::ScalarType> types = {
      {"F64", at::kDouble}, {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}};
  const std::string path = prefix_ + name;
  if (!contains(name))
    refuse("the weights have no tensor '{}'. Check that they and config.json belong together.", path);
  const StoredTensor& stored = tensors_->at(path);
  if (!types.contains(stored.dtype)) {
    refuse("the tensor '{}' is quantized as {}. Use the model's unquantized version.", path, stored.dtype);
  }
  if (!shape.equals(stored.shape)) {
    refuse("the tensor '{}' has the shape {}, but config.json implies {}. Check that they belong together.", path,
           stored.shape, shape.vec());
  }
  if (options_.device().is_meta()) return at::empty(shape, options_);
  return view_of(stored, types.at(stored.dtype)).to(options_);
}

}  // namespace promptherd
