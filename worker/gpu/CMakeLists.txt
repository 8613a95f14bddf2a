# It needs nothing but common_base, so that scripts/gpu-check builds it wherever the engine builds.
promptherd_library(worker_gpu
  SOURCES cuda.cpp device.cpp grant.cpp ledger.cpp library.cpp lookup.cpp nvml.cpp sampler.cpp tally.cpp
  PRIVATE ${CMAKE_DL_LIBS})
