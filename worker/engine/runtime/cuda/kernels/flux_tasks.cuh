// The arguments of flux.cu's kernels, in the manner of tasks.cuh.
#pragma once

#include "tasks.cuh"

namespace promptherd::cuda {

// A block for each token, with a thread for each pack.
struct ModulateTask {
  const void* x;      // [images, tokens, width]
  const void* shift;  // [width] for each image, `image_stride` apart.
  const void* scale;
  void* out;
  Index image_stride;
  int tokens;
  int width;
  float eps;
};

// A thread for each pack of qkv. Those of one head lie within one warp.
struct PlaceHeadsTask {
  const void* qkv;      // [images, tokens, 3, width]
  const void* weights;  // [2, head_width]
  const float* turns;   // [joint_tokens, head_width / 2, 2]
  void* joint;          // [images, joint_tokens, 3, width]
  Index packs;
  int tokens;
  int joint_tokens;
  int first;
  int width;
  int head_width;
  float eps;
};

}  // namespace promptherd::cuda
