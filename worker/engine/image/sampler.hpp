// The samplers: how the denoiser's estimates move one latent from noise to an image. All work in fp32.
#pragma once

#include <cstdint>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/image/schedule.hpp"

namespace promptherd {

class Sampler {
 public:
  // Noise comes from a generator of this sampler's own, on the CPU, so it depends on the seed alone.
  Sampler(Schedule schedule, std::uint64_t seed, at::IntArrayRef shape, at::Device device);

  // Starts from a picture, with the noise of the first pass. Its latent is drawn from this normal distribution.
  Sampler(Schedule schedule, std::uint64_t seed, const at::Tensor& mean, const at::Tensor& deviation);

  bool finished() const { return pass_ == schedule_.timesteps.size(); }
  const at::Tensor& latent() const { return x_; }

  // What the denoiser is given in the next pass.
  double timestep() const { return schedule_.timesteps[pass_]; }
  at::Tensor input() const;

  // Takes what the denoiser made of that.
  void step(const at::Tensor& output);

 private:
  bool is_euler() const;
  at::Tensor noise(at::IntArrayRef shape, at::Device device);
  at::Tensor euler(const at::Tensor& output);
  at::Tensor dpmpp_2m(const at::Tensor& output);
  at::Tensor ddim(const at::Tensor& output) const;
  at::Tensor lcm(const at::Tensor& output);
  at::Tensor estimate_clean(const at::Tensor& output) const;
  at::Tensor pndm_runge_kutta(const at::Tensor& output);
  at::Tensor pndm_multistep(const at::Tensor& output);
  at::Tensor pndm_transfer(const at::Tensor& x, const at::Tensor& output, double from, double to) const;

  Schedule schedule_;
  at::Generator generator_;
  std::size_t pass_ = 0;
  at::Tensor x_;
  std::vector<at::Tensor> history_;  // Earlier estimates, the latest first.
  at::Tensor origin_;                // Where a step of several passes began,
  at::Tensor slope_;                 // and the weighted sum of its estimates so far.
};

}  // namespace promptherd
