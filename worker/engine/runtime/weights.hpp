#pragma once

#include <memory>
#include <string>

#include <ATen/ATen.h>

#include "worker/engine/runtime/safetensors.hpp"

namespace promptherd {

// A checkpoint's tensors, or those under a prefix, delivered on one device in one dtype.
// On the meta device nothing is read or allocated, so building a model there checks names and shapes alone.
class Weights {
 public:
  Weights(StoredTensors tensors, at::TensorOptions options);

  // Those whose names start with "prefix.".
  Weights operator/(const std::string& prefix) const;

  bool contains(const std::string& name) const { return tensors_->contains(prefix_ + name); }

  // Refuses a missing, misshapen or quantized tensor by name. The result may be the mapped file itself, which
  // it keeps alive: do not write to it.
  at::Tensor get(const std::string& name, at::IntArrayRef shape) const;

 private:
  std::shared_ptr<const StoredTensors> tensors_;
  at::TensorOptions options_;
  std::string prefix_;
};

}  // namespace promptherd
