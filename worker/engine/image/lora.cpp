#include "worker/engine/image/lora.hpp"

#include <fmt/ranges.h>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

constexpr std::string_view another_model = "It is for another model; use one that was trained on this family.";

// A linear layer and a 1x1 convolution may stand for each other.
std::vector<std::int64_t> without_unit_kernel(std::vector<std::int64_t> shape) {
  if (shape.size() == 4 && shape[2] == 1 && shape[3] == 1) shape.resize(2);
  return shape;
}

}  // namespace

Lora::Lora(std::filesystem::path path, double scale, const LoraBase& base) : path_(std::move(path)), scale_(scale) {
  try {
    if (!path_.empty()) file_ = read_lora_file(path_, base);
  } catch (const Error& error) {
    refuse_because(error.what());
  }
}

void Lora::refuse_because(const std::string& reason) const {
  refuse("cannot use the LoRA {}: {}", path_.string(), reason);
}

at::Tensor Lora::read(const std::string& name, at::Device device) const {
  const StoredTensor& stored = file_.tensors.at(name);
  if (stored.dtype == "I64" && stored.shape.empty()) {  // kohya's scripts save a whole alpha so.
    std::int64_t number = 0;
    std::memcpy(&number, stored.data.get(), sizeof number);
    return at::scalar_tensor(number, at::kFloat);
  }
  try {
    return Weights({{name, stored}}, at::device(device).dtype(at::kFloat)).get(name, stored.shape);
  } catch (const Error& error) {
    refuse_because(error.what());
  }
}

// down: [rank, in, ...]; up: [out, rank]. Returns `shape`, which is [out, in, ...].
at::Tensor Lora::change_of(const LoraLayer& layer, at::IntArrayRef shape, at::Device device) const {
  const at::Tensor down = read(layer.down, device);
  at::Tensor up = read(layer.up, device);
  const std::int64_t rank = down.size(0);
  std::vector<std::int64_t> down_shape = without_unit_kernel(shape.vec());
  down_shape.front() = rank;
  if (without_unit_kernel(down.sizes().vec()) != down_shape ||
      without_unit_kernel(up.sizes().vec()) != std::vector{shape.front() / layer.rows.count * layer.rows.of, rank}) {
    refuse_because(fmt::format("'{}' and its partner have the shapes {} and {}, which do not fit a weight of {}. {}",
                               layer.down, down.sizes().vec(), up.sizes().vec(), shape.vec(), another_model));
  }
  double factor = scale_ * layer.factor;
  if (!layer.alpha.empty()) {
    const at::Tensor alpha = read(layer.alpha, at::kCPU);
    if (alpha.numel() != 1)
      refuse_because(fmt::format("'{}' must be one number. Download or copy it again.", layer.alpha));
    factor *= alpha.item<double>() / static_cast<double>(rank);
  }
  if (device.is_meta()) return at::empty(shape, device);
  up = up.narrow(0, up.size(0) / layer.rows.of * layer.rows.first, shape.front());
  if (layer.rows.halves_swapped) up = up.roll(shape.front() / 2, 0);
  return (factor * up.flatten(1)).mm(down.flatten(1)).view(shape);
}

Weights::Patch Lora::patch_for(const std::string& part) {
  return [this, part, owner = shared_from_this()](const std::string& name, at::IntArrayRef shape,
                                                  at::Device device) -> std::optional<at::Tensor> {
    constexpr std::string_view ending = ".weight";
    if (!name.ends_with(ending) || shape.size() < 2) return std::nullopt;
    const auto found = file_.layers.find(lora_target(part, name.substr(0, name.size() - ending.size())));
    if (found == file_.layers.end()) return std::nullopt;
    merged_.insert(found->first);
    return change_of(found->second, shape, device);
  };
}

void Lora::expect_all_merged() const {
  for (const auto& [target, layer] : file_.layers) {
    if (merged_.contains(target)) continue;
    refuse_because(fmt::format("{} of its {} layers are not in this model, such as that of '{}'. {}",
                               file_.layers.size() - merged_.size(), file_.layers.size(), layer.down, another_model));
  }
}

}  // namespace promptherd
