#include "worker/engine/runtime/tuning.hpp"

#include <iostream>

#include <fmt/format.h>

#include "worker/engine/runtime/protocol.hpp"

namespace promptherd {

Tuning& tuning() {
  static Tuning current;
  return current;
}

bool try_feature(std::string_view name, const std::function<void(bool)>& set,
                 const std::function<at::Tensor()>& sample) {
  set(false);
  const at::Tensor plain = sample();
  try {
    set(true);
    if (agrees(sample(), plain)) return true;
    warn_of_fallback(name, "the results differ from the plain ones");
  } catch (const std::exception& error) {
    warn_of_fallback(name, summary_of(error));
  }
  set(false);
  return false;
}

bool try_feature(std::string_view name, bool& flag, const std::function<at::Tensor()>& sample) {
  return try_feature(name, [&](bool on) { flag = on; }, sample);
}

bool agrees(const at::Tensor& result, const at::Tensor& reference) {
  if (result.sizes() != reference.sizes()) return false;
  const double tolerance = result.element_size() < 4 ? 3e-2 : 1e-3;
  const at::Tensor wide = reference.to(at::kFloat);
  return ((result.to(wide.options()) - wide).norm() <= tolerance * wide.norm()).item<bool>();
}

void warn_of_fallback(std::string_view name, std::string_view cause) {
  std::cerr << fmt::format("warning: going on without {}, which is slower: {}.\n", name, cause);
}

at::Tensor sample_tensor(at::IntArrayRef shape, at::TensorOptions options, double seed) {
  const at::Tensor places = at::arange(c10::multiply_integers(shape), at::kDouble) + seed;
  return (places.square() * seed).sin().view(shape).to(options);
}

at::MemoryFormat map_format() {
  return tuning().channels_last ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
}

at::Tensor upload(const at::Tensor& tensor, at::Device device) {
  if (!tuning().pinned_copies) return tensor.to(device);
  return (device.is_cuda() ? tensor.pin_memory() : tensor).to(device, tensor.scalar_type(), true);
}

}  // namespace promptherd
