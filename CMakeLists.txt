cmake_minimum_required(VERSION 3.22)
project(promptherd VERSION 0.1.0 LANGUAGES CXX)

option(PROMPTHERD_SERVER "Build promptherd, the server and command line" ON)
option(PROMPTHERD_WORKER "Build promptherd-worker" ON)
option(PROMPTHERD_ENGINE "Build promptherd-engine, which needs libtorch" ON)
option(PROMPTHERD_TESTS "Build the unit tests" ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Embed)
include(Layers)
include(Targets)

add_subdirectory(common)
if(PROMPTHERD_SERVER)
  add_subdirectory(server)
endif()
add_subdirectory(worker)
promptherd_enforce_layers()
include(Install)

add_subdirectory(tests/gpu) # For scripts/gpu-check, which builds no other tests.
if(PROMPTHERD_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  if(PROMPTHERD_SERVER AND PROMPTHERD_WORKER AND PROMPTHERD_ENGINE)
    add_subdirectory(tests/fuzz)
  endif()
endif()
