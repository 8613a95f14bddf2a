#pragma once

#include <dlfcn.h>

namespace promptherd::worker {

// A library of NVIDIA's driver. It is never unloaded, since a call may still hang in it.
class DriverLibrary {
 public:
  // What a function returns that this release lacks: NVML_ERROR_FUNCTION_NOT_FOUND.
  static constexpr int no_such_function = 13;

  // Throws an Error if it cannot be loaded.
  explicit DriverLibrary(const char* file);

  // A function of the library, which returns 0 for success.
  template <class... Args>
  class Function {
   public:
    Function(const DriverLibrary& library, const char* name)
        : pointer_(reinterpret_cast<int (*)(Args...)>(dlsym(library.handle_, name))) {}

    int status(Args... args) const { return pointer_ == nullptr ? no_such_function : pointer_(args...); }
    bool operator()(Args... args) const { return status(args...) == 0; }

   private:
    int (*pointer_)(Args...);
  };

 private:
  void* handle_;
};

}  // namespace promptherd::worker
