# Defines Libtorch::Libtorch from a conda environment, an unpacked libtorch or the `torch` folder of a Python
# installation. Name the last two in Libtorch_ROOT. PyTorch's own TorchConfig.cmake would ask for nvcc, which we
# do not need, as we compile no kernels.

find_path(Libtorch_INCLUDE_DIR ATen/ATen.h)
find_library(Libtorch_CPU_LIBRARY torch_cpu)
get_filename_component(libtorch_file "${Libtorch_CPU_LIBRARY}" REALPATH) # In conda, the `torch` folder holds links.
get_filename_component(libtorch_folder "${libtorch_file}" DIRECTORY)
find_library(Libtorch_C10_LIBRARY c10 PATHS "${libtorch_folder}" NO_DEFAULT_PATH)
find_library(Libtorch_CUDA_LIBRARY torch_cuda PATHS "${libtorch_folder}" NO_DEFAULT_PATH)
find_library(Libtorch_C10_CUDA_LIBRARY c10_cuda PATHS "${libtorch_folder}" NO_DEFAULT_PATH)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libtorch REQUIRED_VARS Libtorch_CPU_LIBRARY Libtorch_C10_LIBRARY Libtorch_INCLUDE_DIR)

if(Libtorch_FOUND AND NOT TARGET Libtorch::Libtorch)
  add_library(Libtorch::Libtorch INTERFACE IMPORTED)
  target_include_directories(Libtorch::Libtorch INTERFACE "${Libtorch_INCLUDE_DIR}")
  target_link_libraries(Libtorch::Libtorch INTERFACE "${Libtorch_CPU_LIBRARY}" "${Libtorch_C10_LIBRARY}")
  # libtorch finds its own dependencies at run time, and a login node has no CUDA driver to link against.
  target_link_options(Libtorch::Libtorch INTERFACE LINKER:--allow-shlib-undefined)
  if(Libtorch_CUDA_LIBRARY AND Libtorch_C10_CUDA_LIBRARY)
    # The CUDA kernels register themselves on loading. We name none of their symbols, so the linker would drop them.
    target_link_libraries(Libtorch::Libtorch INTERFACE
      -Wl,--push-state,--no-as-needed "${Libtorch_CUDA_LIBRARY}" "${Libtorch_C10_CUDA_LIBRARY}" -Wl,--pop-state)
  endif()
endif()
