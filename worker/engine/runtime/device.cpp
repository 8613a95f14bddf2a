#include "worker/engine/runtime/device.hpp"

#include <map>

#include <ATen/Parallel.h>
#include <dlfcn.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/runtime/memory.hpp"
#include "worker/engine/runtime/protocol.hpp"

namespace promptherd {
namespace {

[[noreturn]] void refuse_gpu(std::string_view cause) {
  fail(ErrorKind::unavailable, "cannot use the GPU: {}, or set `device = \"cpu\"` in the pool.", cause);
}

// The driver is looked up at run time, so that building needs no CUDA headers.
template <class... Args>
void call_driver(const char* name, Args... args) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto function = reinterpret_cast<int (*)(Args...)>(driver ? dlsym(driver, name) : nullptr);
  if (function == nullptr || function(args...) != 0) {
    refuse_gpu(fmt::format("the NVIDIA driver failed in {}. Have the node checked", name));
  }
}

bool gpu_has_bf16() {
  constexpr int compute_capability_major = 75;  // The attribute's number in cuda.h.
  constexpr int ampere = 8;
  int device = 0;
  int major = 0;
  call_driver("cuCtxGetDevice", &device);
  call_driver("cuDeviceGetAttribute", &major, compute_capability_major, device);
  return major >= ampere;
}

// CUDA calls a GPU available even when the build has no code for it, so only a kernel is proof.
void try_gpu() {
  if (!at::Context::hasCUDART()) refuse_gpu("this engine was built for the CPU. Rebuild it with `./run --cuda build`");
  if (!at::hasCUDA()) {
    refuse_gpu("this job sees no GPU, or no NVIDIA driver that is new enough. Check `nvidia-smi` in such a job");
  }
  try {
    const at::Tensor ones = at::ones({8, 8}, at::kCUDA);
    TORCH_CHECK(ones.matmul(ones).sum().item<float>() == 512, "a matrix product came out wrong");
  } catch (const c10::Error& error) {
    refuse_gpu(
        fmt::format("a test kernel failed ({}). The GPU may be faulty, or too old for this build. Ask for "
                    "another kind of GPU",
                    summary_of(error)));
  }
}

}  // namespace

Device open_device(const EngineConfig& config) {
  if (config.threads) at::set_num_threads(*config.threads);
  const bool cuda = config.device == "cuda";
  std::string dtype = config.dtype;
  if (cuda) {
    try_gpu();
    if (dtype.empty()) dtype = gpu_has_bf16() ? "bf16" : "fp16";
  } else if (dtype.empty()) {
    dtype = "fp32";
  }
  const std::map<std::string, at::ScalarType> types = {
      {"fp32", at::kFloat}, {"fp16", at::kHalf}, {"bf16", at::kBFloat16}};
  return {at::device(cuda ? at::kCUDA : at::kCPU).dtype(types.at(dtype)), config.device, dtype};
}

std::int64_t free_memory(const Device& device) {
  if (!device.options.device().is_cuda()) return free_host_memory();
  std::size_t free = 0;
  std::size_t total = 0;
  call_driver("cuMemGetInfo_v2", &free, &total);
  return static_cast<std::int64_t>(free);
}

bool is_out_of_memory(const c10::Error& error) {
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         contains(error.msg(), "can't allocate memory");
}

}  // namespace promptherd
