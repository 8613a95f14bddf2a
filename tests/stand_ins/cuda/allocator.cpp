// Gives tensors a limited memory, full of NaNs, so that reading what was never written shows.
#include <cstring>
#include <map>
#include <mutex>

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include "tests/stand_ins/cuda/settings.hpp"

namespace stand_in {
namespace {

class LimitedAllocator : public c10::Allocator {
 public:
  static LimitedAllocator& instance() {
    static auto* const only = new LimitedAllocator;  // Tensors may outlive main().
    return *only;
  }

  c10::DataPtr allocate(std::size_t size) override {
    const std::scoped_lock lock(mutex_);
    const std::int64_t wanted = used_ + static_cast<std::int64_t>(size);
    if (wanted > settings().memory) {
      TORCH_CHECK(settings().shortage.empty(), settings().shortage);
      TORCH_CHECK_WITH(OutOfMemoryError, false, "CUDA out of memory.");
    }
    void* memory = c10::alloc_cpu(size);
    if (memory != nullptr) sizes_[std::memset(memory, 0xff, size)] = wanted - used_;
    used_ = wanted;
    if (used_ > peak_) note("peak", std::to_string(peak_ = used_));
    return {memory, memory, release, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, std::size_t size) const override { default_copy_data(to, from, size); }

 private:
  static void release(void* memory) {
    LimitedAllocator& self = instance();
    const std::scoped_lock lock(self.mutex_);
    if (const auto entry = self.sizes_.extract(memory)) self.used_ -= entry.mapped();
    c10::free_cpu(memory);
  }

  std::mutex mutex_;
  std::map<void*, std::int64_t> sizes_;
  std::int64_t used_ = 0;
  std::int64_t peak_ = 0;
};

[[gnu::constructor]] void limit_memory() { c10::SetCPUAllocator(&LimitedAllocator::instance(), 1); }

}  // namespace
}  // namespace stand_in
