// At which noise levels a sampler asks the denoiser. These are diffusers' numbers, with its habits of rounding.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

enum class Method { euler, euler_ancestral, ddim, pndm, dpmpp_2m, lcm, flow };

struct SamplerSpec {
  std::string name;   // The value of the parameter `sampler`.
  std::string label;  // What AUTOMATIC1111 calls it.
  std::string diffusers_class;
  Method method;
  bool karras;
};

struct Schedule {
  SamplerSpec sampler;
  bool v_prediction = false;      // Else the UNet predicts the noise.
  std::vector<double> timesteps;  // One for each pass of the denoiser.
  double first_sigma = 1;         // Scales the starting noise.

  // For Euler, DPM++ and flow matching.
  std::vector<double> sigmas;     // At each pass, and at the end.
  bool first_order_last = false;  // DPM++ ends with a plain step.

  // For DDIM, PNDM and LCM.
  std::vector<double> alpha_bars;      // The signal's share of the variance, by timestep.
  double last_alpha_bar = 1;           // Below timestep 0.
  std::int64_t stride = 0;             // The timesteps that one step goes down.
  std::optional<double> clip_range;    // DDIM and LCM clamp the estimate of the clean latent to this.
  std::size_t runge_kutta_passes = 0;  // With which PNDM begins.
  double timestep_scaling = 10;        // LCM's, for its boundary condition.

  double alpha_bar(double timestep) const {
    return timestep < 0 ? last_alpha_bar : alpha_bars.at(static_cast<std::size_t>(timestep));
  }
};

struct ScheduleOptions {
  std::string spacing{};             // Empty for the checkpoint's.
  std::optional<double> strength{};  // The share of the steps, from their end, that a picture goes through.
  std::int64_t patches = 0;          // Of the image. Flow matching gives a larger one more of its steps at high noise.
};

// A checkpoint's scheduler_config.json.
class Scheduler {
 public:
  // `mend_old_settings` does what diffusers' pipeline for Stable Diffusion 1 and 2 does on loading. `is_flow` says
  // that the denoiser predicts the velocity of a straight path from the image to noise.
  Scheduler(const std::filesystem::path& file, std::string class_name, bool mend_old_settings, bool is_flow = false);

  // An empty `sampler` is the checkpoint's own. Another one gets the checkpoint's settings, as diffusers' from_config()
  // hands them on. Refuses a setting that the sampler would read and that we lack, and steps that it cannot take.
  Schedule plan(const std::string& sampler, std::int64_t steps, const ScheduleOptions& options = {}) const;

  const std::string& class_name() const { return class_name_; }
  const Settings& config() const { return config_; }

 private:
  const SamplerSpec& own_sampler() const;
  Schedule plan_diffusion(const std::string& sampler, std::int64_t steps, const std::string& spacing) const;

  Settings config_;
  std::string class_name_;
  bool mend_old_settings_;
  bool is_flow_;
};

}  // namespace promptherd
