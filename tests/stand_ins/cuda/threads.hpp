// CUDA's threads as fibers. The blocks of a grid run one after the other.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace stand_in {

struct Place {
  struct {
    unsigned x;
  } thread, block, block_size;
};

// Of the thread that runs.
const Place& place();

void wait_for_block();

// Waits for the warp, and gives what each of its lanes brought. That holds until this thread's next exchange.
using Slot = std::array<std::byte, 32>;
const Slot* exchange(const void* data, std::size_t size);

// As on a GPU, the bytes are undefined until the thread has waited for them.
void start_copy(void* to, const void* from, bool wanted);
void wait_for_copies();

float widen_half(std::uint16_t bits);
std::uint16_t narrow_to_half(float x);
std::uint16_t narrow_to_bfloat16(float x);

// False if some threads waited for others that never came.
bool run_grid(void (*kernel)(const void*), const void* task, unsigned blocks, unsigned threads);

}  // namespace stand_in
