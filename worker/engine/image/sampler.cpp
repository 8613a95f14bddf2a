#include "worker/engine/image/sampler.hpp"

#include <array>
#include <cmath>

#include <ATen/CPUGeneratorImpl.h>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// A noisy latent is x = alpha x_0 + sigma eps, with alpha^2 + sigma^2 = 1. The UNet predicts eps, or else
// v = alpha eps - sigma x_0.
struct Mix {
  double alpha;
  double sigma;

  static Mix of_alpha_bar(double alpha_bar) { return {std::sqrt(alpha_bar), std::sqrt(1 - alpha_bar)}; }
  static Mix of_noise_level(double level) { return {1 / std::hypot(level, 1), level / std::hypot(level, 1)}; }

  at::Tensor eps(const at::Tensor& x, const at::Tensor& output, bool is_v) const {
    return is_v ? alpha * output + sigma * x : output;
  }
  at::Tensor x_0(const at::Tensor& x, const at::Tensor& output, bool is_v) const {
    return is_v ? alpha * x - sigma * output : (x - sigma * output) / alpha;
  }
};

}  // namespace

Sampler::Sampler(Schedule schedule, std::uint64_t seed, at::IntArrayRef shape, at::Device device)
    : schedule_(std::move(schedule)),
      generator_(at::make_generator<at::CPUGeneratorImpl>(seed)),
      x_(noise(shape, device) * schedule_.first_sigma) {}

Sampler::Sampler(Schedule schedule, std::uint64_t seed, const at::Tensor& mean, const at::Tensor& deviation)
    : schedule_(std::move(schedule)), generator_(at::make_generator<at::CPUGeneratorImpl>(seed)) {
  const at::Tensor x_0 = mean + deviation * noise(mean.sizes(), mean.device());
  const double level = schedule_.sigmas.empty() ? 0 : schedule_.sigmas.front();
  Mix mix{schedule_.sampler.method == Method::flow ? 1 - level : 1, level};
  if (schedule_.sampler.method == Method::dpmpp_2m) mix = Mix::of_noise_level(level);
  if (schedule_.sigmas.empty()) mix = Mix::of_alpha_bar(schedule_.alpha_bar(timestep()));
  x_ = mix.alpha * x_0 + mix.sigma * noise(mean.sizes(), mean.device());
}

at::Tensor Sampler::noise(at::IntArrayRef shape, at::Device device) {
  return upload(at::randn(shape, generator_, at::kFloat), device);
}

bool Sampler::is_euler() const {
  return schedule_.sampler.method == Method::euler || schedule_.sampler.method == Method::euler_ancestral;
}

// The Euler samplers keep x_0 + level eps, which is x / alpha.
at::Tensor Sampler::input() const { return is_euler() ? x_ / std::hypot(schedule_.sigmas[pass_], 1) : x_; }

void Sampler::step(const at::Tensor& output) {
  switch (schedule_.sampler.method) {
    case Method::euler:
    case Method::euler_ancestral: x_ = euler(output); break;
    case Method::dpmpp_2m: x_ = dpmpp_2m(output); break;
    case Method::ddim: x_ = ddim(output); break;
    case Method::lcm: x_ = lcm(output); break;
    case Method::flow: x_ = x_ + (schedule_.sigmas[pass_ + 1] - schedule_.sigmas[pass_]) * output; break;
    case Method::pndm:
      x_ = pass_ < schedule_.runge_kutta_passes ? pndm_runge_kutta(output) : pndm_multistep(output);
      break;
  }
  ++pass_;
}

// Karras et al. 2022, algorithm 1, without its correction. The ancestral form steps further down, and adds noise.
at::Tensor Sampler::euler(const at::Tensor& output) {
  const double from = schedule_.sigmas[pass_];
  const double to = schedule_.sigmas[pass_ + 1];
  const at::Tensor eps = Mix::of_noise_level(from).eps(input(), output, schedule_.v_prediction);
  if (schedule_.sampler.method == Method::euler) return x_ + (to - from) * eps;
  const double down = to * to / from;
  const double up = std::sqrt(std::max(to * to - down * down, 0.0));
  return x_ + (down - from) * eps + up * noise(x_.sizes(), x_.device());
}

// Lu et al. 2022, algorithm 2, where lambda = -log(level) and h is the step in lambda.
at::Tensor Sampler::dpmpp_2m(const at::Tensor& output) {
  const std::vector<double>& levels = schedule_.sigmas;
  const Mix from = Mix::of_noise_level(levels[pass_]);
  const Mix to = Mix::of_noise_level(levels[pass_ + 1]);
  const at::Tensor x_0 = from.x_0(x_, output, schedule_.v_prediction);
  at::Tensor d = x_0;
  if (pass_ > 0 && (pass_ + 1 < schedule_.timesteps.size() || !schedule_.first_order_last)) {
    const double h = std::log(levels[pass_] / levels[pass_ + 1]);
    const double h_before = std::log(levels[pass_ - 1] / levels[pass_]);
    d = x_0 + h / (2 * h_before) * (x_0 - history_.front());
  }
  history_ = {x_0};
  const double exp_minus_h = levels[pass_ + 1] / levels[pass_];
  return to.sigma / from.sigma * x_ - to.alpha * (exp_minus_h - 1) * d;
}

at::Tensor Sampler::estimate_clean(const at::Tensor& output) const {
  const at::Tensor x_0 = Mix::of_alpha_bar(schedule_.alpha_bar(timestep())).x_0(x_, output, schedule_.v_prediction);
  return schedule_.clip_range ? x_0.clamp(-*schedule_.clip_range, *schedule_.clip_range) : x_0;
}

// Luo et al. 2023, algorithm 2: each step goes all the way to a clean latent, which gets fresh noise for the next.
at::Tensor Sampler::lcm(const at::Tensor& output) {
  constexpr double sigma_data = 0.5;
  const double scaled = timestep() * schedule_.timestep_scaling;
  const double length = std::hypot(scaled, sigma_data);
  at::Tensor clean = scaled / length * estimate_clean(output) + std::pow(sigma_data / length, 2) * x_;
  if (pass_ + 1 == schedule_.timesteps.size()) return clean;
  const Mix to = Mix::of_alpha_bar(schedule_.alpha_bar(schedule_.timesteps[pass_ + 1]));
  return to.alpha * clean + to.sigma * noise(x_.sizes(), x_.device());
}

// Song et al. 2021, equation 12, with no added noise.
at::Tensor Sampler::ddim(const at::Tensor& output) const {
  const Mix from = Mix::of_alpha_bar(schedule_.alpha_bar(timestep()));
  const Mix to = Mix::of_alpha_bar(schedule_.alpha_bar(timestep() - static_cast<double>(schedule_.stride)));
  return to.alpha * estimate_clean(output) + to.sigma * from.eps(x_, output, schedule_.v_prediction);
}

// Liu et al. 2022, equation 11, which is DDIM's step between any two timesteps.
at::Tensor Sampler::pndm_transfer(const at::Tensor& x, const at::Tensor& output, double from, double to) const {
  const Mix now = Mix::of_alpha_bar(schedule_.alpha_bar(from));
  const Mix next = Mix::of_alpha_bar(schedule_.alpha_bar(to));
  return next.alpha * now.x_0(x, output, schedule_.v_prediction) +
         next.sigma * now.eps(x, output, schedule_.v_prediction);
}

// Their equation 13: one step in four passes.
at::Tensor Sampler::pndm_runge_kutta(const at::Tensor& output) {
  const std::size_t stage = pass_ % 4;
  if (stage == 0) {
    origin_ = x_;
    slope_ = output / 6;
    history_.insert(history_.begin(), output);
  } else {
    slope_ = slope_ + output / (stage == 3 ? 6 : 3);
  }
  const std::int64_t ahead = stage % 2 == 0 ? schedule_.stride / 2 : 0;
  return pndm_transfer(origin_, stage == 3 ? slope_ : output, schedule_.timesteps[pass_ - stage],
                       timestep() - static_cast<double>(ahead));
}

// Their equation 12: Adams-Bashforth, of as high an order as there are estimates.
at::Tensor Sampler::pndm_multistep(const at::Tensor& output) {
  static constexpr std::array<std::array<double, 4>, 4> weights = {
      {{1}, {3. / 2, -1. / 2}, {23. / 12, -16. / 12, 5. / 12}, {55. / 24, -59. / 24, 37. / 24, -9. / 24}}};
  const auto stride = static_cast<double>(schedule_.stride);
  if (pass_ == 0) origin_ = x_;
  if (pass_ == 1) {  // The first step again, with the mean of the estimates at its two ends.
    return pndm_transfer(origin_, (output + history_.front()) / 2, timestep() + stride, timestep());
  }
  history_.insert(history_.begin(), output);
  history_.resize(std::min(history_.size(), weights.size()));
  at::Tensor estimate = at::zeros_like(output);
  for (std::size_t i = 0; i < history_.size(); ++i) estimate += weights[history_.size() - 1][i] * history_[i];
  return pndm_transfer(x_, estimate, timestep(), timestep() - stride);
}

}  // namespace promptherd
