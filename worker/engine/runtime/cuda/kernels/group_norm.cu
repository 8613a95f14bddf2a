// The group norm of a channels-last map, in three launches. PyTorch's would turn the map around and back.
#include "numbers.cuh"

// A block's share: a strip of one image's pixels, of which each thread sees the same pack of channels.
struct Strip {
  __device__ explicit Strip(const GroupNormTask& task) {
    const int packs = task.channels / pack_width;
    const int number = blockIdx.x % task.strips;
    const int length = (task.pixels + task.strips - 1) / task.strips;
    image = blockIdx.x / task.strips;
    channel = threadIdx.x % packs * pack_width;
    lanes = group_norm_threads / packs;
    const int lane = threadIdx.x / packs;
    end = min((number + 1) * length, task.pixels);
    first = lane < lanes ? number * length + lane : end;
    origin = image * task.pixels * task.channels + channel;
  }

  Index image;
  Index origin;
  int channel;
  int lanes;  // How many pixels the block takes at once.
  int first;
  int end;
};

// Sums the distances from the image's first pixel, and their squares. Those of the values themselves would cancel.
extern "C" __global__ void __launch_bounds__(group_norm_threads) measure(const GroupNormTask task) {
  __shared__ float partial[2][group_norm_threads * pack_width];
  const Strip strip(task);
  const Floats pivot = load(task.x, strip.origin);
  Floats sums = {};
  Floats squares = {};
#pragma unroll 4
  for (int pixel = strip.first; pixel < strip.end; pixel += strip.lanes) {
    const Floats x = load(task.x, strip.origin + static_cast<Index>(pixel) * task.channels);
    for (int i = 0; i < pack_width; ++i) {
      const float distance = x[i] - pivot[i];
      sums[i] += distance;
      squares[i] += distance * distance;
    }
  }
  for (int i = 0; i < pack_width; ++i) {
    partial[0][threadIdx.x * pack_width + i] = sums[i];
    partial[1][threadIdx.x * pack_width + i] = squares[i];
  }
  __syncthreads();
  for (int item = threadIdx.x; item < 2 * task.channels; item += group_norm_threads) {
    const float* column = &partial[item / task.channels][item % task.channels];
    float total = 0;
    for (int lane = 0; lane < strip.lanes; ++lane) total += column[lane * task.channels];
    task.moments[static_cast<Index>(blockIdx.x) * 2 * task.channels + item] = total;
  }
}

// A block for each image and group works out what to multiply each channel by, and what to add.
extern "C" __global__ void settle(const GroupNormTask task) {
  const Index image = blockIdx.x / task.groups;
  const int width = task.channels / task.groups;
  const int first = blockIdx.x % task.groups * width;
  const auto read = [](const void* numbers, Index at) {
    return numbers ? widen(static_cast<const Number*>(numbers)[at]) : 0;
  };
  double sum = 0;
  double squares = 0;
  for (int item = threadIdx.x; item < task.strips * width; item += blockDim.x) {
    const int channel = first + item % width;
    const float* moments = task.moments + (image * task.strips + item / width) * 2 * task.channels + channel;
    const double pivot = static_cast<double>(read(task.x, image * task.pixels * task.channels + channel)) +
                         read(task.shift, image * task.channels + channel);
    const double pivots = item < width ? task.pixels * pivot : 0;
    sum += moments[0] + pivots;
    squares += moments[task.channels] + pivot * (2 * static_cast<double>(moments[0]) + pivots);
  }
  const double count = static_cast<double>(task.pixels) * width;
  const double mean = sum_of_block(sum) / count;
  const auto variance = static_cast<float>(sum_of_block(squares) / count - mean * mean);
  for (int channel = first + threadIdx.x; channel < first + width; channel += blockDim.x) {
    const float factor = rsqrtf(fmaxf(variance, 0) + task.eps) * read(task.weight, channel);
    float* affine = task.affine + image * 2 * task.channels + channel;
    affine[0] = factor;
    affine[task.channels] =
        read(task.bias, channel) + (read(task.shift, image * task.channels + channel) - mean) * factor;
  }
}

extern "C" __global__ void __launch_bounds__(group_norm_threads) apply(const GroupNormTask task) {
  const Strip strip(task);
  const float* affine = task.affine + strip.image * 2 * task.channels + strip.channel;
  Floats factor;
  Floats offset;
  for (int i = 0; i < pack_width; ++i) {
    factor[i] = affine[i];
    offset[i] = affine[task.channels + i];
  }
#pragma unroll 2
  for (int pixel = strip.first; pixel < strip.end; pixel += strip.lanes) {
    const Index at = strip.origin + static_cast<Index>(pixel) * task.channels;
    Floats x = load(task.x, at);
    for (int i = 0; i < pack_width; ++i) {
      x[i] = x[i] * factor[i] + offset[i];
      if (task.silu) x[i] = silu(x[i]);
    }
    store(task.out, at, x);
  }
}
