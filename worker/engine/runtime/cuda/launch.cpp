#include "worker/engine/runtime/cuda/launch.hpp"

#include <map>

#include <fmt/format.h>

#include "worker/engine/runtime/cuda/driver.hpp"
#include "worker/engine/runtime/cuda/graph.hpp"

namespace promptherd::cuda {
namespace {

const char* type_name(at::ScalarType type) {
  if (type == at::kFloat) return "float";
  return type == at::kHalf ? "Half" : "BFloat16";
}

void* load_module(const Kernel& kernel, at::ScalarType type) {
  static const std::map<std::string, const char*> sources = {
#include "kernel_sources.inc"
  };
  static const std::map<std::string, const char*> shared = {
#include "kernel_headers.inc"
  };
  const std::string file = fmt::format("{}.cu", kernel.file);
  const std::string code =
      compile({file.c_str(), sources.at(kernel.file)},
              {{"flux_tasks.cuh", shared.at("flux_tasks")},
               {"instructions.cuh", shared.at("instructions")},
               {"numbers.cuh", shared.at("numbers")},
               {"tasks.cuh", shared.at("tasks")}},
              {fmt::format("-DNUMBER={}", type_name(type)), fmt::format("-DHEAD_WIDTH={}", kernel.head_width),
               fmt::format("-DSHARERS={}", kernel.sharers)});
  void* module = nullptr;
  call_driver("cuModuleLoadData", &module, code.data());
  return module;
}

void* function_of(const Kernel& kernel, at::ScalarType type) {
  struct Module {
    void* handle = nullptr;
    std::map<std::string_view, void*> functions;
  };
  static std::map<std::tuple<std::string_view, at::ScalarType, std::int64_t, std::int64_t>, Module> modules;
  Module& module = modules[{kernel.file, type, kernel.head_width, kernel.sharers}];
  if (module.handle == nullptr) module.handle = load_module(kernel, type);
  void*& function = module.functions[kernel.name];
  if (function == nullptr) call_driver("cuModuleGetFunction", &function, module.handle, kernel.name);
  return function;
}

}  // namespace

void launch(const Kernel& kernel, const at::Tensor& like, Grid grid, const void* task) {
  using Launch =
      int (*)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, const void**, void**);
  static const auto start = reinterpret_cast<Launch>(driver_function("cuLaunchKernel"));
  expect_success(start(function_of(kernel, like.scalar_type()), grid.blocks, 1, 1, grid.threads, 1, 1, 0,
                       like.is_cuda() ? current_stream() : nullptr, &task, nullptr),
                 kernel.name);
}

void* numbers_in(const at::Tensor& tensor, at::MemoryFormat format) {
  if (!tensor.defined()) return nullptr;
  TORCH_CHECK(tensor.is_contiguous(format) && reinterpret_cast<std::uintptr_t>(tensor.data_ptr()) % 16 == 0,
              "a kernel was given a tensor with gaps, or a misaligned one");
  return tensor.data_ptr();
}

}  // namespace promptherd::cuda
