# promptherd_crate(TARGET PACKAGE HEADER...): the static library of the Rust crate in the current folder, whose
# Cargo.toml calls it PACKAGE. It goes into crate/ of the build folder, with the licences of what it contains.
#
# If the folder PROMPTHERD_PREBUILT_CRATES has PACKAGE/libPACKAGE.a, that is linked instead, and no Rust is needed.
function(promptherd_crate target package)
  find_package(Threads REQUIRED)
  add_library(${target} INTERFACE ${ARGN})
  set(library "${PROMPTHERD_PREBUILT_CRATES}/${package}/lib${package}.a")

  if(NOT PROMPTHERD_PREBUILT_CRATES OR NOT EXISTS "${library}")
    # The script brings its own toolchain, and shares what it compiles. A build with your own libraries takes your cargo.
    set(cargo "${PROJECT_SOURCE_DIR}/scripts/cargo")
    if(NOT EXISTS "${CMAKE_PREFIX_PATH}/.complete") # The mark of an environment that ./run has made.
      find_program(CARGO_PROGRAM cargo)
    endif()
    if(CARGO_PROGRAM)
      list(PREPEND cargo "${CMAKE_COMMAND}" -E env "CARGO=${CARGO_PROGRAM}" "PROMPTHERD_CACHE=${PROJECT_BINARY_DIR}")
    endif()

    set(library "${CMAKE_CURRENT_BINARY_DIR}/crate/lib${package}.a")
    file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
    file(GLOB sources CONFIGURE_DEPENDS src/*.rs)
    add_custom_command(OUTPUT "${library}"
      COMMAND ${cargo} "${folder}" library "${CMAKE_CURRENT_BINARY_DIR}/crate"
      DEPENDS ${sources} Cargo.toml Cargo.lock "${PROJECT_SOURCE_DIR}/scripts/rust-environment.yml"
      COMMENT "Building the Rust crate in ${folder}"
      VERBATIM)
    add_custom_target(${package}_crate DEPENDS "${library}")
    add_dependencies(${target} ${package}_crate)
  endif()

  target_link_libraries(${target} INTERFACE "${library}" Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} INTERFACE LINKER:--gc-sections) # Most of the crates' code is never called.
endfunction()
