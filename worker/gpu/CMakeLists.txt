# It needs no library but common_base's, so that scripts/gpu-check builds it wherever the engine builds.
promptherd_library(worker_gpu
  SOURCES claim.cpp cuda.cpp device.cpp grant.cpp ledger.cpp library.cpp lookup.cpp nvml.cpp sampler.cpp tally.cpp
  PUBLIC common_wire
  PRIVATE ${CMAKE_DL_LIBS})
