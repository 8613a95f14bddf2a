# Sets CudaHeaders_INCLUDE_DIRS, from a conda environment, a CUDA toolkit or the `nvidia` packages beside PyTorch's
# wheel. libtorch's CUDA headers include them; no compiler or library of CUDA's is needed.

set(cuda_roots ${CMAKE_PREFIX_PATH} ENV CUDA_HOME /usr/local/cuda)
if(Libtorch_ROOT)
  file(GLOB wheels "${Libtorch_ROOT}/../nvidia/cuda_runtime" "${Libtorch_ROOT}/../nvidia/cu[0-9]*"
    "${Libtorch_ROOT}/../nvidia/cuda_nvcc" "${Libtorch_ROOT}/../triton/backends/nvidia")
  list(PREPEND cuda_roots ${wheels})
endif()
set(cuda_suffixes include targets/x86_64-linux/include targets/sbsa-linux/include)
find_path(CudaHeaders_RUNTIME_DIR cuda_runtime_api.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})
find_path(CudaHeaders_CRT_DIR crt/host_defines.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CudaHeaders REQUIRED_VARS CudaHeaders_RUNTIME_DIR CudaHeaders_CRT_DIR)
set(CudaHeaders_INCLUDE_DIRS "${CudaHeaders_RUNTIME_DIR}" "${CudaHeaders_CRT_DIR}")
