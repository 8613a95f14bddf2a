#include "worker/engine/runtime/cuda/driver.hpp"

#include <memory>

#include <ATen/Context.h>
#include <dlfcn.h>
#include <fmt/format.h>

namespace promptherd::cuda {
namespace {

// What is preloaded comes first, as it would for a linked library.
void* look_up(const std::string& library, const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function != nullptr) return function;
  if (void* handle = dlopen(library.c_str(), RTLD_NOW)) function = dlsym(handle, name);
  TORCH_CHECK(function != nullptr, "found no ", name, " in ", library);
  return function;
}

// libtorch has its own NVRTC, in a folder that only it knows. Asking for that loads it.
std::string nvrtc_library() {
  if (!at::hasCUDA()) return "libnvrtc.so";
  at::Context::getNVRTC();
  return fmt::format("libnvrtc.so.{}", at::Context::versionCUDART() / 1000);
}

template <class... Args>
int call_nvrtc(const char* name, Args... args) {
  static const std::string library = nvrtc_library();
  return reinterpret_cast<int (*)(Args...)>(look_up(library, name))(args...);
}

std::string result_of(void* program, const char* ask_size, const char* ask) {
  std::size_t size = 0;
  call_nvrtc(ask_size, program, &size);
  std::string bytes(size, '\0');
  call_nvrtc(ask, program, bytes.data());
  return bytes;
}

}  // namespace

void* driver_function(const char* name) { return look_up("libcuda.so.1", name); }

void expect_success(int status, const char* name) {
  if (status == 0) return;
  const char* text = nullptr;
  reinterpret_cast<int (*)(int, const char**)>(driver_function("cuGetErrorString"))(status, &text);
  TORCH_CHECK(false, "CUDA error: ", text != nullptr ? text : "unknown", ", in ", name);
}

int current_device() {
  int device = 0;
  call_driver("cuCtxGetDevice", &device);
  return device;
}

std::pair<int, int> compute_capability() {
  constexpr int major_attribute = 75;  // Its number in cuda.h. The minor one follows.
  std::pair<int, int> capability;
  call_driver("cuDeviceGetAttribute", &capability.first, major_attribute, current_device());
  call_driver("cuDeviceGetAttribute", &capability.second, major_attribute + 1, current_device());
  return capability;
}

std::string compile(Source source, const std::vector<Source>& headers, std::vector<std::string> options) {
  const auto [major, minor] = compute_capability();
  options.insert(options.end(), {"-std=c++17", fmt::format("-arch=sm_{}{}", major, minor)});
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Source& header : headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  std::vector<const char*> arguments(options.size());
  std::ranges::transform(options, arguments.begin(), &std::string::c_str);

  void* created = nullptr;
  call_nvrtc("nvrtcCreateProgram", &created, source.text, source.name, static_cast<int>(headers.size()), texts.data(),
             names.data());
  const std::unique_ptr<void, void (*)(void*)> program(created,
                                                       [](void* one) { call_nvrtc("nvrtcDestroyProgram", &one); });
  TORCH_CHECK(call_nvrtc("nvrtcCompileProgram", created, static_cast<int>(arguments.size()), arguments.data()) == 0,
              "NVRTC failed on ", source.name, ": ",
              result_of(created, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog").c_str());
  return result_of(created, "nvrtcGetCUBINSize", "nvrtcGetCUBIN");
}

}  // namespace promptherd::cuda
