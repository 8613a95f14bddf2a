# Compiler settings, and the functions that declare the project's targets.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  add_compile_options(-fpch-preprocess) # Lets ccache see the precompiled header.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp") # Likewise.
endif()
include_directories("${PROJECT_SOURCE_DIR}")

# Most of a file's time goes into the templates of the headers, so a target's files are compiled together. Names in
# unnamed namespaces must therefore differ within a target.
option(CMAKE_UNITY_BUILD "Compile the files of a target together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)

add_custom_target(programs)

# promptherd_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...] [PCH target])
# PCH names the target whose precompiled header it shares; the default has the standard library, fmt and JSON.
function(promptherd_library name)
  cmake_parse_arguments(arg "" "PCH" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC common_base ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(NOT arg_PCH)
    set(arg_PCH common_base)
  endif()
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${name} REUSE_FROM ${arg_PCH})
  endif()
endfunction()

# promptherd_program(NAME SOURCE LIBRARY...): one of the programs that `./run build` makes.
function(promptherd_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  # A program that travels with a job brings its libraries along.
  set_target_properties(${name} PROPERTIES BUILD_RPATH "$ORIGIN/../lib")
  add_dependencies(programs ${name})
endfunction()
