#include "worker/engine/image/schedule.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

using Numbers = std::vector<double>;

const std::vector<SamplerSpec>& samplers() {
  static const std::vector<SamplerSpec> all = {
      {"euler", "Euler", "EulerDiscreteScheduler", Method::euler, false},
      {"euler_karras", "Euler", "EulerDiscreteScheduler", Method::euler, true},
      {"euler_a", "Euler a", "EulerAncestralDiscreteScheduler", Method::euler_ancestral, false},
      {"ddim", "DDIM", "DDIMScheduler", Method::ddim, false},
      {"pndm", "PLMS", "PNDMScheduler", Method::pndm, false},
      {"dpmpp_2m", "DPM++ 2M", "DPMSolverMultistepScheduler", Method::dpmpp_2m, false},
      {"dpmpp_2m_karras", "DPM++ 2M", "DPMSolverMultistepScheduler", Method::dpmpp_2m, true},
      {"lcm", "LCM", "LCMScheduler", Method::lcm, false}};
  return all;
}

const SamplerSpec& sampler_named(const std::string& name) {
  const auto found = std::ranges::find(samplers(), name, &SamplerSpec::name);
  if (found == samplers().end()) refuse("there is no sampler '{}'.", shorten(name, 60));
  return *found;
}

// Python writes `"lambda_min_clipped": -Infinity` for "not clipped", which is not JSON.
Settings read_config(const fs::path& file) {
  return {parse_json(replace_all(read_file(file), "-Infinity", "null"), file.string()), file.filename()};
}

Numbers evenly(double first, double last, std::int64_t count) {
  Numbers numbers(count, first);
  const double step = (last - first) / static_cast<double>(std::max<std::int64_t>(count - 1, 1));
  for (std::int64_t i = 1; i < count; ++i) numbers[i] = i + 1 == count ? last : first + static_cast<double>(i) * step;
  return numbers;
}

// The running product of 1 - beta, rounded to fp32 where diffusers rounds it.
Numbers read_alpha_bars(const Settings& config, Method method) {
  const bool lcm = method == Method::lcm;  // Its defaults are Stable Diffusion's.
  config.expect_off("trained_betas");
  config.expect_off("rescale_betas_zero_snr", false);
  const double power =
      config.choice("beta_schedule", {"linear", "scaled_linear"}, lcm ? "scaled_linear" : "linear") == "linear" ? 1 : 2;
  const auto root = [&](const char* key, double fallback) {
    const double beta = config.positive(key, fallback);
    if (beta >= 1) refuse("{} must be less than 1.", config.describe(key));
    return std::pow(beta, 1 / power);
  };
  const std::int64_t count =
      expect_integer(config.size("num_train_timesteps", 1000), config.describe("num_train_timesteps"), 2, 100'000);
  Numbers alpha_bars = evenly(root("beta_start", lcm ? 0.00085 : 0.0001), root("beta_end", lcm ? 0.012 : 0.02), count);
  double product = 1;
  for (double& value : alpha_bars) {
    product *= static_cast<float>(1 - std::pow(value, power));
    value = static_cast<float>(product);
  }
  return alpha_bars;
}

struct Spacing {
  std::string kind;  // linspace, leading or trailing.
  std::int64_t trained;
  std::int64_t offset;

  // Falling. Only linspace gives fractions.
  Numbers timesteps(std::int64_t steps) const {
    const auto top = static_cast<double>(trained);
    Numbers times;
    if (kind == "trailing") {
      // As NumPy's arange, whose rounding gives some numbers of steps one more, at -1.
      const double step = top / static_cast<double>(steps);
      times.resize(static_cast<std::size_t>(std::ceil(top / step)));
      for (std::size_t i = 0; i < times.size(); ++i) {
        times[i] = std::nearbyint(top + static_cast<double>(i) * ((top - step) - top)) - 1;
      }
      return times;
    }
    const std::int64_t highest = (steps - 1) * (trained / steps) + offset;
    times = kind == "linspace" ? evenly(0, top - 1, steps)
                               : evenly(static_cast<double>(offset), static_cast<double>(highest), steps);
    std::ranges::reverse(times);
    return times;
  }
};

Numbers rounded(Numbers numbers) {
  for (double& number : numbers) number = std::nearbyint(number);
  return numbers;
}

double sigma_at(const Numbers& trained, double timestep) {
  const double place = std::clamp(timestep, 0.0, static_cast<double>(trained.size() - 1));
  const std::size_t low = std::min(static_cast<std::size_t>(place), trained.size() - 2);
  return std::lerp(trained[low], trained[low + 1], place - static_cast<double>(low));
}

double timestep_at(const Numbers& trained, double sigma) {
  const auto high = std::upper_bound(trained.begin() + 1, trained.end() - 1, sigma);
  const double part = std::log(sigma / high[-1]) / std::log(high[0] / high[-1]);
  return static_cast<double>(high - trained.begin() - 1) + std::clamp(part, 0.0, 1.0);
}

// Karras et al. 2022, equation 5.
Numbers karras_sigmas(double highest, double lowest, std::int64_t steps) {
  constexpr double rho = 7;
  Numbers sigmas = evenly(std::pow(highest, 1 / rho), std::pow(lowest, 1 / rho), steps);
  for (double& sigma : sigmas) sigma = std::pow(sigma, rho);
  return sigmas;
}

[[noreturn]] void refuse_steps(const Schedule& schedule, std::int64_t steps) {
  refuse("the sampler {} cannot fit {} steps into this model's {} timesteps. Use fewer.", schedule.sampler.name, steps,
         schedule.alpha_bars.size());
}

void plan_sigmas(Schedule& schedule, const Settings& config, const Spacing& spacing, std::int64_t steps) {
  const bool dpm = schedule.sampler.method == Method::dpmpp_2m;
  Numbers trained;
  for (const double alpha_bar : schedule.alpha_bars) trained.push_back(std::sqrt((1 - alpha_bar) / alpha_bar));

  // DPM++ counts the end as one of the evenly spaced points.
  const bool counts_end = dpm && spacing.kind != "trailing";
  Numbers& times = schedule.timesteps;
  times = spacing.timesteps(counts_end ? steps + 1 : steps);
  if (counts_end) times = rounded({times.begin(), times.end() - 1});
  Numbers& sigmas = schedule.sigmas;
  for (const double timestep : times) sigmas.push_back(sigma_at(trained, timestep));
  if (schedule.sampler.karras) {
    sigmas = dpm ? karras_sigmas(trained.back(), trained.front(), steps)
                 : karras_sigmas(sigmas.front(), sigmas.back(), steps);
    times.clear();
    for (const double sigma : sigmas) times.push_back(timestep_at(trained, sigma));
    if (dpm) times = rounded(times);
  }
  if (dpm && std::ranges::adjacent_find(sigmas) != sigmas.end()) refuse_steps(schedule, steps);

  const bool ends_clean = schedule.sampler.method == Method::euler_ancestral ||
                          config.choice("final_sigmas_type", {"zero", "sigma_min"}, "zero") == "zero";
  sigmas.push_back(ends_clean ? 0 : trained.front());
  schedule.first_order_last = ends_clean || config.flag("euler_at_final", false) ||
                              (config.flag("lower_order_final", true) && times.size() < 15);
  if (!dpm) schedule.first_sigma = spacing.kind == "leading" ? std::hypot(sigmas.front(), 1) : sigmas.front();
}

// PNDM needs earlier estimates to begin with. It gets them from three Runge-Kutta steps, or by taking its first twice.
void add_warm_up(Schedule& schedule, bool runge_kutta) {
  Numbers& times = schedule.timesteps;
  if (!runge_kutta) {
    if (times.size() > 1) times.insert(times.begin() + 1, double{times[1]});
    return;
  }
  if (times.size() < 4) refuse("with this model's settings, the sampler pndm takes at least 4 steps. Use more.");
  const std::int64_t half_stride = schedule.stride / 2;
  Numbers passes;
  for (std::size_t i = 0; i < 3; ++i) {
    const double middle = times[i + 1] + static_cast<double>(half_stride);
    for (const double timestep : {times[i], middle, middle, times[i + 1]}) passes.push_back(timestep);
  }
  schedule.runge_kutta_passes = passes.size();
  std::copy(times.begin() + 3, times.end(), std::back_inserter(passes));
  times = passes;
}

void plan_strides(Schedule& schedule, const Settings& config, const Spacing& spacing, std::int64_t steps) {
  const bool ddim = schedule.sampler.method == Method::ddim;
  schedule.timesteps = rounded(spacing.timesteps(steps));
  schedule.timesteps.resize(steps);  // A step at -1 would be read as the noisiest, and ruins diffusers' image.
  if (schedule.timesteps.front() >= static_cast<double>(spacing.trained)) refuse_steps(schedule, steps);
  schedule.stride = spacing.trained / steps;
  schedule.last_alpha_bar = config.flag("set_alpha_to_one", ddim) ? 1 : schedule.alpha_bars.front();
  if (!ddim) add_warm_up(schedule, !config.flag("skip_prk_steps", false));
}

// LCM takes its steps from those on which it was distilled.
void plan_lcm(Schedule& schedule, const Settings& config, std::int64_t steps) {
  const std::int64_t trained = std::ssize(schedule.alpha_bars);
  const std::int64_t distilled = expect_integer(config.size("original_inference_steps", 50),
                                                config.describe("original_inference_steps"), 1, trained);
  if (steps > distilled) refuse("the sampler lcm takes at most {} steps, and is meant for 2 to 8.", distilled);
  const double step = static_cast<double>(distilled) / static_cast<double>(steps);
  for (std::int64_t i = 0; i < steps; ++i) {
    const auto passed = static_cast<std::int64_t>(static_cast<double>(i) * step);
    const std::int64_t timestep = (distilled - passed) * (trained / distilled) - 1;
    schedule.timesteps.push_back(static_cast<double>(timestep));
  }
  schedule.timestep_scaling = config.positive("timestep_scaling", 10);
}

// Esser et al. 2024, equation 23: evenly spaced noise levels, shifted towards the noisy end.
Schedule plan_flow(const Settings& config, std::int64_t steps, std::int64_t patches) {
  for (const char* key : {"invert_sigmas", "use_karras_sigmas", "use_exponential_sigmas", "use_beta_sigmas",
                          "use_flow_sigmas", "stochastic_sampling"}) {
    config.expect_off(key, false);
  }
  config.expect_off("shift_terminal");
  config.expect_off("time_shift_type", "exponential");
  config.expect_off("num_train_timesteps", 1000);
  double shift = config.positive("shift", 1);
  if (config.flag("use_dynamic_shifting", false)) {
    const double least = config.number("base_image_seq_len", 256);
    const double most = config.number("max_image_seq_len", 4096);
    if (most <= least) refuse("{} must be over 'base_image_seq_len'.", config.describe("max_image_seq_len"));
    shift = std::exp(std::lerp(config.number("base_shift", 0.5), config.number("max_shift", 1.15),
                               (static_cast<double>(patches) - least) / (most - least)));
  }
  Schedule schedule{.sampler = {"euler", "Euler", "FlowMatchEulerDiscreteScheduler", Method::flow, false}};
  for (const double sigma : evenly(1, 1 / static_cast<double>(steps), steps)) {
    schedule.sigmas.push_back(shift * sigma / (1 + (shift - 1) * sigma));
    schedule.timesteps.push_back(1000 * schedule.sigmas.back());
  }
  schedule.sigmas.push_back(0);
  return schedule;
}

// diffusers rounds the steps that are left up for FLUX, and down for the others.
void leave_out_noisiest(Schedule& schedule, std::int64_t steps, double strength) {
  const auto all = static_cast<double>(steps);
  const bool is_flow = schedule.sampler.method == Method::flow;
  const auto count = static_cast<std::int64_t>(is_flow ? all - all * strength : all - std::floor(all * strength));
  if (count == steps) {
    refuse("a strength of {} leaves none of the {}. Raise 'strength' or 'steps' until their product is at least 1.",
           strength, count_of(steps, "step"));
  }
  if (schedule.runge_kutta_passes > 0)
    refuse("with this model's settings, the sampler pndm cannot start from a picture. Choose another.");
  schedule.timesteps.erase(schedule.timesteps.begin(), schedule.timesteps.begin() + count);
  if (!schedule.sigmas.empty()) schedule.sigmas.erase(schedule.sigmas.begin(), schedule.sigmas.begin() + count);
}

void refuse_other_settings(const Settings& config, Method method) {
  const bool dpm = method == Method::dpmpp_2m;
  if (dpm || method == Method::ddim || method == Method::lcm) config.expect_off("thresholding", false);
  if (dpm || method == Method::euler) {
    for (const char* key : {"use_exponential_sigmas", "use_beta_sigmas"}) config.expect_off(key, false);
    for (const char* key : {"sigma_min", "sigma_max"}) config.expect_off(key);
  }
  if (method == Method::euler) {
    config.expect_off("interpolation_type", "linear");
    config.expect_off("timestep_type", "discrete");
  }
  if (dpm) {
    for (const char* key : {"use_lu_lambdas", "use_flow_sigmas", "use_dynamic_shifting"}) config.expect_off(key, false);
    config.expect_off("lambda_min_clipped");
    config.choice("variance_type", {"fixed_small", "fixed_large"}, "");
  }
}

}  // namespace

Scheduler::Scheduler(const fs::path& file, std::string class_name, bool mend_old_settings, bool is_flow)
    : config_(read_config(file)),
      class_name_(std::move(class_name)),
      mend_old_settings_(mend_old_settings),
      is_flow_(is_flow) {}

const SamplerSpec& Scheduler::own_sampler() const {
  const SamplerSpec* own = nullptr;
  for (const SamplerSpec& sampler : samplers()) {
    if (sampler.diffusers_class != class_name_) continue;
    if (!sampler.karras || config_.flag("use_karras_sigmas", false)) own = &sampler;
  }
  if (own == nullptr) {
    refuse(
        "the model's scheduler is {}, which the built-in engine does not implement. Choose one that it has, such as "
        "--set sampler=dpmpp_2m.",
        shorten(class_name_, 60));
  }
  if (own->method == Method::dpmpp_2m) {
    const Json two_m = {{"algorithm_type", "dpmsolver++"}, {"solver_order", 2}, {"solver_type", "midpoint"}};
    for (const auto& item : two_m.items()) {
      if (const Json* value = config_.find(item.key()); value != nullptr && *value != item.value()) {
        refuse(
            "{} is {}, which the built-in engine does not implement. Choose a sampler that it has, such as --set "
            "sampler=dpmpp_2m.",
            config_.describe(item.key()), describe_json(*value));
      }
    }
  }
  return *own;
}

Schedule Scheduler::plan(const std::string& sampler, std::int64_t steps, const ScheduleOptions& options) const {
  Schedule schedule =
      is_flow_ ? plan_flow(config_, steps, options.patches) : plan_diffusion(sampler, steps, options.spacing);
  if (options.strength) leave_out_noisiest(schedule, steps, *options.strength);
  return schedule;
}

Schedule Scheduler::plan_diffusion(const std::string& sampler, std::int64_t steps, const std::string& spacing) const {
  Schedule schedule{.sampler = sampler.empty() ? own_sampler() : sampler_named(sampler)};
  const Method method = schedule.sampler.method;
  refuse_other_settings(config_, method);
  schedule.v_prediction = config_.choice("prediction_type", {"epsilon", "v_prediction"}, "epsilon") != "epsilon";
  schedule.alpha_bars = read_alpha_bars(config_, method);

  // A mended setting reaches another sampler only if the file has it.
  const auto mended = [&](const char* key) {
    return mend_old_settings_ && (schedule.sampler.diffusers_class == class_name_ || config_.find(key));
  };
  const bool clips = method == Method::ddim || method == Method::lcm;
  if (clips && !mended("clip_sample") && config_.flag("clip_sample", method == Method::ddim))
    schedule.clip_range = config_.number("clip_sample_range", 1);
  if (method == Method::lcm) {
    if (!spacing.empty()) refuse("the sampler lcm has timesteps of its own. Leave 'timestep_spacing' out.");
    plan_lcm(schedule, config_, steps);
    return schedule;
  }
  const bool strided = method == Method::ddim || method == Method::pndm;
  const std::string own =
      config_.choice("timestep_spacing", {"linspace", "leading", "trailing"}, strided ? "leading" : "linspace");
  const Spacing spaced{spacing.empty() ? own : spacing, std::ssize(schedule.alpha_bars),
                       mended("steps_offset") ? 1 : config_.integer("steps_offset", 0)};
  if (steps > spaced.trained) refuse_steps(schedule, steps);
  (strided ? plan_strides : plan_sigmas)(schedule, config_, spaced, steps);
  return schedule;
}

}  // namespace promptherd
