# Stand-ins for NVIDIA's libraries, in build/tests/gpus/. __init__.py says how tests use them.
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${CMAKE_PREFIX_PATH} /usr/local/cuda
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
if(NOT NVML_INCLUDE_DIR)
  message(WARNING "nvml.h was not found, so the tests of GPU metrics will fail. Set NVML_INCLUDE_DIR.")
  return()
endif()

find_package(nlohmann_json REQUIRED)
add_library(stand_in_gpus SHARED cuda.cpp declarations.cpp nvml.cpp world.cpp)
target_link_libraries(stand_in_gpus PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(stand_in_gpus SYSTEM PRIVATE "${NVML_INCLUDE_DIR}")
set_target_properties(stand_in_gpus PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/gpus")
add_custom_command(TARGET stand_in_gpus POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink libnvidia-ml.so.1 "${PROJECT_BINARY_DIR}/tests/gpus/libcuda.so.1")
