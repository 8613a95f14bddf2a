#pragma once

#include <optional>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/embed/embedder.hpp"
#include "worker/engine/embed/modules.hpp"

namespace promptherd {

// The Pooling module and the Dense ones, in fp32.
class EmbeddingHead {
 public:
  // Refuses a missing or misshapen tensor by name.
  EmbeddingHead(const SentenceModules& modules, at::Device device);

  // states: [N, width], of the texts' tokens end to end. Returns a row for each text.
  at::Tensor operator()(const at::Tensor& states, TextBatch texts) const;

 private:
  struct Dense {
    DenseModule module;
    at::Tensor weight;
    std::optional<at::Tensor> bias;
    at::Tensor residual;  // Defined if the input is added, and has another width.
  };

  std::vector<PoolingMode> pooling_;
  std::vector<Dense> dense_;
};

}  // namespace promptherd
