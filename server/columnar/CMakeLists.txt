find_package(Threads REQUIRED)
find_package(Zstd REQUIRED)

# The script brings its own toolchain, and shares what it compiles. A build with your own libraries takes your cargo.
set(cargo "${PROJECT_SOURCE_DIR}/scripts/cargo")
if(NOT EXISTS "${CMAKE_PREFIX_PATH}/.complete") # The mark of an environment that ./run has made.
  find_program(CARGO_PROGRAM cargo)
endif()
if(CARGO_PROGRAM)
  list(PREPEND cargo "${CMAKE_COMMAND}" -E env "CARGO=${CARGO_PROGRAM}" "PROMPTHERD_CACHE=${CMAKE_CURRENT_BINARY_DIR}")
endif()

set(library "${CMAKE_CURRENT_BINARY_DIR}/crate/libcolumnar.a")
file(GLOB sources CONFIGURE_DEPENDS src/*.rs)
add_custom_command(OUTPUT "${library}"
  COMMAND ${cargo} library "${CMAKE_CURRENT_BINARY_DIR}/crate"
  DEPENDS ${sources} Cargo.toml Cargo.lock environment.yml
  COMMENT "Building the Rust crate for Parquet and Arrow"
  VERBATIM)
add_custom_target(columnar_crate DEPENDS "${library}")

add_library(server_columnar INTERFACE columnar.hpp)
add_dependencies(server_columnar columnar_crate)
target_link_libraries(server_columnar INTERFACE "${library}" Zstd::Zstd Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(server_columnar INTERFACE LINKER:--gc-sections) # Most of the crates' code is never called.
