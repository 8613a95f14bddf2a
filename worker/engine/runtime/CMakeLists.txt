# What every engine needs. ATen's headers are slow to compile, so the parts without tensors are a target of their own.
promptherd_library(engine_runtime SOURCES config.cpp memory.cpp protocol.cpp safetensors.cpp settings.cpp)

add_library(engine_tensors STATIC
  cpu_tasks.cpp device.cpp layers.cpp map_layers.cpp packed.cpp replays.cpp trials.cpp tuning.cpp weights.cpp
  cuda/driver.cpp cuda/launch.cpp cuda/layers.cpp cuda/kernels/tasks.cuh)
promptherd_embed(engine_tensors kernel_sources cuda/kernels/*.cu NAMED)
promptherd_embed(engine_tensors kernel_headers cuda/kernels/*.cuh NAMED)
target_link_libraries(engine_tensors PUBLIC engine_kernels engine_runtime Libtorch::Libtorch PRIVATE ${CMAKE_DL_LIBS})
target_precompile_headers(engine_tensors PRIVATE <ATen/ATen.h> ../../../common/base/precompiled.hpp)

# It is compiled wherever it can be, so that a build for the CPU checks it too.
find_package(CudaHeaders QUIET)
if(CudaHeaders_FOUND)
  add_library(engine_cuda_graph STATIC cuda/graph.cpp cuda/graph.hpp)
  target_link_libraries(engine_cuda_graph PRIVATE Libtorch::Libtorch)
  target_include_directories(engine_cuda_graph SYSTEM PRIVATE ${CudaHeaders_INCLUDE_DIRS})
  target_compile_definitions(engine_cuda_graph PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
endif()
if(CudaHeaders_FOUND AND Libtorch_CUDA_LIBRARY)
  target_link_libraries(engine_tensors PRIVATE engine_cuda_graph)
else()
  target_sources(engine_tensors PRIVATE cuda/no_graph.cpp cuda/graph.hpp)
  if(Libtorch_CUDA_LIBRARY)
    message(WARNING "Found no cuda_runtime_api.h with crt/host_defines.h, so the engine has no CUDA graphs. Set CUDA_HOME.")
  endif()
endif()
