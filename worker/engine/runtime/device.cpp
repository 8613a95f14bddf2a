#include "worker/engine/runtime/device.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>

#include <ATen/Parallel.h>
#include <sched.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/runtime/cuda/driver.hpp"
#include "worker/engine/runtime/cuda/graph.hpp"
#include "worker/engine/runtime/memory.hpp"
#include "worker/engine/runtime/packed.hpp"
#include "worker/engine/runtime/probe.hpp"
#include "worker/engine/runtime/protocol.hpp"
#include "worker/engine/runtime/tuning.hpp"

#if __has_include(<torch/headeronly/version.h>)
#include <torch/headeronly/version.h>
#else
#include <torch/csrc/api/include/torch/version.h>
#endif

namespace promptherd {
namespace {

[[noreturn]] void refuse_gpu(std::string_view cause) {
  fail(ErrorKind::unavailable, "cannot use the GPU: {}, or set `device = \"cpu\"` in the pool.", cause);
}

using cuda::call_driver;

void run_test_kernel(at::DeviceType device) {
  const at::Tensor ones = at::ones({8, 8}, device);
  TORCH_CHECK(ones.matmul(ones).sum().item<float>() == 512, "a matrix product came out wrong");
}

// CUDA calls a GPU available even when the build has no code for it, so only a kernel is proof.
void try_gpu() {
  if (!at::Context::hasCUDART())
    refuse_gpu("this engine was built for the CPU. Use the CUDA archive or `./run --cuda build`");
  if (!at::hasCUDA()) {
    refuse_gpu("this job sees no GPU, or no NVIDIA driver that is new enough. Check `nvidia-smi` in such a job");
  }
  try {
    run_test_kernel(at::kCUDA);
  } catch (const c10::Error& error) {
    refuse_gpu(
        fmt::format("a test kernel failed ({}). The GPU may be faulty, or too old for this build. Ask for "
                    "another kind of GPU",
                    summary_of(error)));
  }
}

at::ScalarType type_named(const std::string& dtype) {
  if (dtype == "fp32") return at::kFloat;
  return dtype == "fp16" ? at::kHalf : at::kBFloat16;
}

// fp32, unless the device multiplies rightly in `dtype`.
std::string checked_dtype(const std::string& dtype, at::DeviceType device) {
  bool is_narrow = false;
  try_feature(dtype, is_narrow, [&] {
    const at::Tensor x = sample_tensor({16, 64}, at::device(device).dtype(is_narrow ? type_named(dtype) : at::kFloat));
    return at::linear(x, x);
  });
  return is_narrow ? dtype : "fp32";
}

// A scheduler may have bound the job to some of the node's.
int allowed_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : at::get_num_threads();
}

std::string cuda_version(long number) { return fmt::format("{}.{}", number / 1000, number % 1000 / 10); }

Json describe_gpu() {
  std::array<char, 256> name{};
  std::size_t free = 0;
  std::size_t total = 0;
  int driver = 0;
  call_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), cuda::current_device());
  call_driver("cuMemGetInfo_v2", &free, &total);
  call_driver("cuDriverGetVersion", &driver);
  const auto [major, minor] = cuda::compute_capability();
  return {{"name", name.data()},
          {"memory_bytes", total},
          {"cuda_driver", cuda_version(driver)},
          {"compute_capability", fmt::format("{}.{}", major, minor)}};
}

// The engines that spread a model over several GPUs, and how many of this kind its weights would need.
std::string advice_for_gpus(const EngineConfig& config) {
  if (std::filesystem::exists(config.model / "model_index.json"))
    return ", or more GPUs with --engine diffusers --gpus-per-engine 2";
  std::uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(config.model))
    bytes += entry.path().extension() == ".safetensors" ? entry.file_size() : 0;
  const std::uintmax_t gpus = bytes / 4 * 5 / describe_gpu().at("memory_bytes").get<std::uintmax_t>() + 1;
  return fmt::format(", or more GPUs with --engine vllm --gpus-per-engine {}",
                     std::bit_ceil(std::max<std::uintmax_t>(gpus, 2)));
}

Json describe_cpu() {
  std::string name = "CPU";
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; std::getline(processors, line);) {
    if (line.starts_with("model name")) name = trim(std::string_view(line).substr(line.find(':') + 1));
  }
  return {{"name", name}, {"memory_bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)}};
}

}  // namespace

std::string describe_libtorch() {
  return fmt::format("{} for {}", TORCH_VERSION,
                     at::Context::hasCUDART() ? "CUDA " + cuda_version(at::Context::versionCUDART()) : "the CPU");
}

Json probe_device(const EngineConfig& config) {
  const Device device = open_device(config);
  run_test_kernel(device.options.device().type());
  Json facts = {{"device", device.name}};
  facts.update(device.name == "cuda" ? describe_gpu() : describe_cpu());
  facts["free_memory_bytes"] = free_memory(device);
  facts["libtorch"] = TORCH_VERSION;
  facts["cuda"] = at::Context::hasCUDART() ? Json(cuda_version(at::Context::versionCUDART())) : Json();
  return facts;
}

Device open_device(const EngineConfig& config, const std::string& gpu_dtype) {
  at::set_num_threads(config.threads.value_or(std::min(at::get_num_threads(), allowed_cores())));
  const at::DeviceType type = config.device == "cuda" ? at::kCUDA : at::kCPU;
  if (type == at::kCUDA) try_gpu();
  const bool is_gpu = type == at::kCUDA || config.paths == Paths::rehearsed;
  const bool has_bf16 = !is_gpu || cuda::is_ampere_or_later();
  std::string dtype = config.dtype;
  if (dtype == "bf16" && !has_bf16) {
    fail(ErrorKind::unavailable,
         "this job's GPU has no bf16, which came with Ampere. Set dtype to fp16 or fp32, or use a pool with newer "
         "GPUs.");
  }
  if (dtype.empty() && is_gpu) dtype = checked_dtype(has_bf16 ? gpu_dtype : "fp16", type);
  if (dtype.empty()) dtype = can_pack(at::kBFloat16) ? checked_dtype("bf16", type) : "fp32";
  return {at::device(type).dtype(type_named(dtype)), config.device, dtype, config.paths, has_bf16};
}

std::string overflow_advice(const Device& device) {
  if (device.dtype != "fp16") return "";
  return fmt::format("It has overflowed fp16: set dtype to {}.",
                     device.has_bf16 ? "bf16" : "fp32, as this GPU has no bf16");
}

std::int64_t free_memory(const Device& device) {
  if (!device.options.device().is_cuda()) return free_host_memory();
  cuda::empty_cache();
  std::size_t free = 0;
  std::size_t total = 0;
  call_driver("cuMemGetInfo_v2", &free, &total);
  return static_cast<std::int64_t>(free);
}

void refuse_memory(const EngineConfig& config, const Device& device, bool overflows_fp16) {
  const bool can_halve = device.dtype == "fp32" && (device.has_bf16 || !overflows_fp16);
  fail(ErrorKind::unavailable, "{} does not fit the memory of this job's {} in {}. Use a pool with more{}{}.",
       config.model_name, device.name == "cuda" ? "GPU" : "host", device.dtype,
       can_halve ? fmt::format(", or set dtype={}", device.has_bf16 ? "bf16" : "fp16") : "",
       device.name == "cuda" ? advice_for_gpus(config) : "");
}

// Only libtorch's own allocator has a class for it. cuDNN finds no engine when it has no room for any one's workspace.
bool is_out_of_memory(const std::exception& error) {
  const auto signs = {"can't allocate memory",     "CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED",
                      "CUDNN_STATUS_ALLOC_FAILED", "DEVICE_ALLOCATION_FAILED",  "unable to find an engine"};
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         std::ranges::any_of(signs, [&](const char* sign) { return contains(error.what(), sign); });
}

}  // namespace promptherd
