#include "tests/stand_ins/cuda/threads.hpp"

#include <cstring>
#include <deque>
#include <vector>

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <setjmp.h>  // NOLINT(modernize-deprecated-headers): _setjmp is POSIX's.
#include <ucontext.h>

// swapcontext() makes a system call each time, so a fiber uses it only to start.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
namespace stand_in {
namespace {

constexpr unsigned warp_size = 32;

struct Fiber {
  struct Copy {
    void* to;
    const void* from;  // Null for zeros.
  };

  std::vector<char> stack = std::vector<char>(std::size_t{64} << 10U);
  jmp_buf paused{};
  unsigned number = 0;
  unsigned exchanges = 0;
  std::vector<Copy> copies;
};

struct Warp {
  std::vector<Fiber*> waiting;
  std::array<std::array<Slot, warp_size>, 2> slots{};  // A lane may be one exchange ahead of the others.
};

struct Block {
  void (*kernel)(const void*) = nullptr;
  const void* task = nullptr;
  Place place{};
  std::deque<Fiber> fibers;
  std::array<Warp, 32> warps;
  std::deque<Fiber*> ready;
  std::vector<Fiber*> waiting;
  Fiber* current = nullptr;
  unsigned finished = 0;
  jmp_buf scheduler{};
};

Block& block() {
  static Block only;
  return only;
}

[[gnu::noinline]] void pause_fiber() {
  if (_setjmp(block().current->paused) == 0) _longjmp(block().scheduler, 1);
}

[[gnu::noinline]] void resume(Fiber& fiber) {
  block().current = &fiber;
  block().place.thread.x = fiber.number;
  if (_setjmp(block().scheduler) == 0) _longjmp(fiber.paused, 1);
}

void run_fiber() {
  for (;; ++block().finished) {
    pause_fiber();
    block().kernel(block().task);
  }
}

[[gnu::noinline]] void add_fiber() {
  Fiber& fiber = block().fibers.emplace_back();
  fiber.number = block().fibers.size() - 1;
  block().current = &fiber;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
  makecontext(&context, run_fiber, 0);
  if (_setjmp(block().scheduler) == 0) setcontext(&context);
}

// Those that it lets go run before all others, so one warp gets as far ahead of the rest as it can.
void wait_at(std::vector<Fiber*>& barrier, unsigned count) {
  barrier.push_back(block().current);
  if (barrier.size() == count) {
    block().ready.insert(block().ready.begin(), barrier.begin(), barrier.end());
    barrier.clear();
  }
  pause_fiber();
}

}  // namespace

const Place& place() { return block().place; }

void wait_for_block() { wait_at(block().waiting, place().block_size.x); }

const Slot* exchange(const void* data, std::size_t size) {
  Fiber& fiber = *block().current;
  Warp& warp = block().warps.at(fiber.number / warp_size);
  auto& slots = warp.slots.at(fiber.exchanges++ % 2);
  std::memcpy(slots.at(fiber.number % warp_size).data(), data, size);
  wait_at(warp.waiting, warp_size);
  return slots.data();
}

void start_copy(void* to, const void* from, bool wanted) {
  block().current->copies.push_back({std::memset(to, 0xff, 16), wanted ? from : nullptr});
}

void wait_for_copies() {
  static constexpr std::array<std::byte, 16> zeros{};
  for (const auto [to, from] : block().current->copies) std::memcpy(to, from != nullptr ? from : zeros.data(), 16);
  block().current->copies.clear();
}

float widen_half(std::uint16_t bits) { return c10::Half(bits, c10::Half::from_bits()); }
std::uint16_t narrow_to_half(float x) { return c10::Half(x).x; }
std::uint16_t narrow_to_bfloat16(float x) { return c10::BFloat16(x).x; }

bool run_grid(void (*kernel)(const void*), const void* task, unsigned blocks, unsigned threads) {
  Block& own = block();
  own.kernel = kernel;
  own.task = task;
  while (own.fibers.size() < threads) add_fiber();
  for (unsigned number = 0; number < blocks; ++number) {
    own.place = {{0}, {number}, {threads}};
    own.finished = 0;
    for (unsigned thread = 0; thread < threads; ++thread) own.ready.push_back(&own.fibers[thread]);
    while (!own.ready.empty()) {
      Fiber& next = *own.ready.front();
      own.ready.pop_front();
      resume(next);
    }
    if (own.finished != threads) return false;
  }
  return true;
}

}  // namespace stand_in
// NOLINTEND(modernize-avoid-setjmp-longjmp)
