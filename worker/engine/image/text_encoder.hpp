// What CLIP and T5 have in common.
#pragma once

#include <functional>
#include <optional>

#include "worker/engine/image/denoiser.hpp"

namespace promptherd {

// A part of a network that need not stay on the device. It starts out away, and is then read anew for each use.
template <class Part>
class Reloadable {
 public:
  explicit Reloadable(std::function<Part()> read) : read_(std::move(read)) {}

  void keep(bool on_device) { kept_ = on_device ? std::optional(get()) : std::nullopt; }

  // A copy shares its tensors.
  Part get() const { return kept_ ? *kept_ : read_(); }

 private:
  std::function<Part()> read_;
  std::optional<Part> kept_;
};

// Which of an encoder's states a denoiser attends to.
struct TextOutput {
  std::int64_t skipped_layers = 0;  // At the end.
  bool normalized = true;           // By the final norm.
};

class TextEncoder {
 public:
  virtual ~TextEncoder() = default;

  // Reads its weights onto the device, or frees them there. Without them it needs room for one layer at a time.
  virtual void keep(bool on_device) = 0;

  // For one window. Only CLIP pools the text.
  virtual Conditions operator()(at::IntArrayRef ids, TextOutput output) const = 0;
};

}  // namespace promptherd
