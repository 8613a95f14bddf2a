#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/runtime/safetensors.hpp"

namespace promptherd {

// A checkpoint's tensors, or those under a prefix, delivered on one device in one dtype.
// On the meta device nothing is read or allocated, so building a model there checks names and shapes alone.
class Weights {
 public:
  // Returns what to add to the tensor of that full name, in fp32 on `device`, if anything.
  using Patch =
      std::function<std::optional<at::Tensor>(const std::string& name, at::IntArrayRef shape, at::Device device)>;

  Weights(StoredTensors tensors, at::TensorOptions options, Patch patch = {});

  // Delivers any tensor that is asked for, on the meta device, and contains none. It serves to try out a patch.
  static Weights blank(Patch patch);

  // Those whose names start with "prefix.".
  Weights operator/(const std::string& prefix) const;

  bool contains(const std::string& name) const { return tensors_->contains(prefix_ + name); }

  // Refuses a missing, misshapen or quantized tensor by name. The result may be the mapped file itself, which
  // it keeps alive: do not write to it.
  at::Tensor get(const std::string& name, at::IntArrayRef shape) const;

  // The full names that get() has not been asked for, here or under any other prefix.
  std::vector<std::string> unread() const;

 private:
  const StoredTensor& find(const std::string& path, at::IntArrayRef shape) const;

  std::shared_ptr<const StoredTensors> tensors_;
  std::shared_ptr<std::set<std::string>> read_ = std::make_shared<std::set<std::string>>();
  at::TensorOptions options_;
  Patch patch_;
  bool blank_ = false;
  std::string prefix_;
};

}  // namespace promptherd
