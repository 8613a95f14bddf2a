// NVIDIA's driver and its compiler, NVRTC. Both are looked up at run time, so that building needs neither.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace promptherd::cuda {

void* driver_function(const char* name);

// Throws as libtorch does for its own calls, unless the status is 0.
void expect_success(int status, const char* name);

template <class... Args>
void call_driver(const char* name, Args... args) {
  expect_success(reinterpret_cast<int (*)(Args...)>(driver_function(name))(args...), name);
}

// Of the GPU that libtorch has opened.
int current_device();

// Major and minor.
std::pair<int, int> compute_capability();

// Tensor cores that take bf16 came with it, and so did all that our attention kernel uses.
inline bool is_ampere_or_later() { return compute_capability().first >= 8; }

struct Source {
  const char* name;
  const char* text;
};

// Machine code for the current GPU.
std::string compile(Source source, const std::vector<Source>& headers, std::vector<std::string> options);

}  // namespace promptherd::cuda
