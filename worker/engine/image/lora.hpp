#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include "worker/engine/image/lora_file.hpp"
#include "worker/engine/runtime/weights.hpp"

namespace promptherd {

// A LoRA (Hu et al. 2021), which is merged into a pipeline's weights as they are read, and costs nothing afterwards.
class Lora : public std::enable_shared_from_this<Lora> {
 public:
  // With an empty path it changes nothing.
  Lora(std::filesystem::path path, double scale, const LoraBase& base);

  // For the weights of that part. It refuses matrices of the wrong shape, and keeps this alive.
  Weights::Patch patch_for(const std::string& part);

  // Once every part is read: refuses the LoRA if it has a layer that none of them had.
  void expect_all_merged() const;

 private:
  at::Tensor change_of(const LoraLayer& layer, at::IntArrayRef shape, at::Device device) const;
  at::Tensor read(const std::string& name, at::Device device) const;
  [[noreturn]] void refuse_because(const std::string& reason) const;

  std::filesystem::path path_;
  double scale_;
  LoraFile file_;
  std::set<LoraTarget> merged_;
};

}  // namespace promptherd
