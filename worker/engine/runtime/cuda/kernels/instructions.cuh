// All the PTX that the kernels use. The tests replace this file, and run the rest on the CPU.
#pragma once

struct Half {
  unsigned short bits;
};

struct BFloat16 {
  unsigned short bits;
};

__device__ inline float widen(Half x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

__device__ inline void narrow(float x, Half& out) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(out.bits) : "f"(x)); }

// This and all below need Ampere.
__device__ inline void narrow(float x, BFloat16& out) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(out.bits) : "f"(x)); }

// Starts to bring 16 bytes into shared memory, or zeros unless they are `wanted`.
__device__ inline void start_copy(void* to, const void* from, bool wanted) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(wanted ? 16 : 0)
               : "memory");
}

__device__ inline void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// A warp loads four matrices of 8 by 8 from shared memory. Lane i names row i % 8 of matrix i / 8, and gets two
// neighbours of each: from row i / 4, at column 2 (i % 4).
__device__ inline void load_matrices(unsigned (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
}

__device__ inline void load_transposed_matrices(unsigned (&out)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
}

// c += a b on a warp's tensor cores, with a of 16 by 16 and b of 16 by 8. Each lane has its fragments of the three, as
// the PTX manual lays them out for m16n8k16.
#define MULTIPLY_ADD(Type, name)                                                                        \
  __device__ inline void multiply_add(Type, float (&c)[4], const unsigned (&a)[4], const unsigned* b) { \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." name "." name                                          \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                          \
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                                \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                            \
  }
MULTIPLY_ADD(Half, "f16")
MULTIPLY_ADD(BFloat16, "bf16")
