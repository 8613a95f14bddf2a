#pragma once

#include <cstdint>

#include "worker/engine/kernels/kernels.hpp"

namespace promptherd::kernels {

// A 3x3 convolution of stride 1 in fp32 with a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray 2016.
// The filters are transformed as they are used, since they would take four times the memory otherwise.
//
// The tiles of 4x4 pixels go in batches. For each, spread() every tile of it, and then combine() every panel.
class Winograd {
 public:
  struct Task {
    const float* in;       // [images, height, width, in_channels]
    float* out;            // [images, height, width, out_channels]
    const float* filters;  // [panels, in_channels, 3, 3, panel_width]
    const float* bias;     // [out_channels]
    std::int64_t images, height, width, in_channels, out_channels;
  };

  explicit Winograd(const Task& task);

  std::int64_t batches() const { return (tiles_ + batch_tiles_ - 1) / batch_tiles_; }
  std::int64_t tiles_in(std::int64_t batch) const;
  std::int64_t panels() const { return task_.out_channels / panel_width; }

  void spread(std::int64_t batch, Range tiles);
  void combine(std::int64_t batch, Range panels) const;

 private:
  Task task_;
  std::int64_t tiles_;
  std::int64_t batch_tiles_;
  float*
      spread_;  // [slices of channels, 36, tiles of a batch, channels of a slice], kept by the thread that made this.
};

}  // namespace promptherd::kernels
