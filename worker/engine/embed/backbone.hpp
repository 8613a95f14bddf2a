#pragma once

#include <memory>

#include <ATen/ATen.h>

#include "worker/engine/embed/embedder.hpp"
#include "worker/engine/embed/encoder_shape.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/weights.hpp"
#include "worker/engine/text/architecture.hpp"

namespace promptherd {

// The transformer of an embedding model. Several threads may use it at once.
class Backbone {
 public:
  virtual ~Backbone() = default;

  // The last states of the texts' N tokens, end to end: [N, width].
  virtual at::Tensor states(TextBatch texts) const = 0;
};

// Both refuse a missing or misshapen tensor by name, and run the trials of their own quick ways.
std::unique_ptr<Backbone> load_backbone(const EncoderShape& shape, StoredTensors tensors, const Device& device);
std::unique_ptr<Backbone> load_backbone(const Architecture& shape, StoredTensors tensors, const Device& device);

}  // namespace promptherd
