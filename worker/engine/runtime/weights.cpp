#include "worker/engine/runtime/weights.hpp"

#include <cstring>

#include <fmt/ranges.h>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

const std::map<std::string, at::ScalarType>& float_types() {
  static const std::map<std::string, at::ScalarType> types = {
      {"F64", at::kDouble}, {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}};
  return types;
}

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

Weights::Weights(StoredTensors tensors, at::TensorOptions options, Patch patch)
    : tensors_(std::make_shared<const StoredTensors>(std::move(tensors))),
      options_(options),
      patch_(std::move(patch)) {}

Weights Weights::blank(Patch patch) {
  Weights weights({}, at::device(at::kMeta), std::move(patch));
  weights.blank_ = true;
  return weights;
}

Weights Weights::operator/(const std::string& prefix) const {
  Weights part = *this;
  part.prefix_ += prefix + ".";
  return part;
}

const StoredTensor& Weights::find(const std::string& path, at::IntArrayRef shape) const {
  if (!tensors_->contains(path))
    refuse("the weights have no tensor '{}'. Check that they and config.json belong together.", path);
  const StoredTensor& stored = tensors_->at(path);
  if (!float_types().contains(stored.dtype)) {
    refuse("the tensor '{}' is quantized as {}. Use the model's unquantized version.", path, stored.dtype);
  }
  if (!shape.equals(stored.shape)) {
    refuse("the tensor '{}' has the shape {}, but config.json implies {}. Check that they belong together.", path,
           stored.shape, shape.vec());
  }
  return stored;
}

at::Tensor Weights::get(const std::string& name, at::IntArrayRef shape) const {
  const std::string path = prefix_ + name;
  const StoredTensor* stored = blank_ ? nullptr : &find(path, shape);
  read_->insert(path);
  const std::optional<at::Tensor> change = patch_ ? patch_(path, shape, options_.device()) : std::nullopt;
  if (stored == nullptr || options_.device().is_meta()) return at::empty(shape, options_);
  const at::Tensor tensor = view_of(*stored, float_types().at(stored->dtype));
  return (change ? tensor.to(change->options()) + *change : tensor).to(options_);
}

std::vector<std::string> Weights::unread() const {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : *tensors_) {
    if (!read_->contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace promptherd
