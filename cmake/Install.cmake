# What `cmake --install` and CPack lay out, in the components `server` (with the worker) and `engine`.
#
# The programs go on using the libraries that they were built with, unless PROMPTHERD_BUNDLE is set while installing,
# as CPack and `./run install` do. Then lib/ gets those libraries too, and the tree works wherever it is put.

# promptherd_install(COMPONENT PROGRAM... [COMPILED_IN PACKAGE...] [NPM FOLDER] [CRATES FOLDER])
# COMPILED_IN names the conda packages that leave code but no library, NPM a folder whose packages do, and CRATES one
# with the licences of Rust crates that do. All get notices.
function(promptherd_install component)
  cmake_parse_arguments(arg "" "NPM;CRATES" "COMPILED_IN" ${ARGN})
  set(programs "")
  foreach(program IN LISTS arg_UNPARSED_ARGUMENTS)
    if(TARGET ${program})
      # install(TARGETS) would pad the built program's search path with an empty entry, which means the working folder.
      install(PROGRAMS $<TARGET_FILE:${program}> DESTINATION bin COMPONENT ${component})
      list(APPEND programs ${program})
    endif()
  endforeach()
  if(NOT programs)
    return()
  endif()
  install(FILES LICENSE DESTINATION share/promptherd COMPONENT ${component})
  configure_file(cmake/Bundle.cmake.in bundle-${component}.cmake @ONLY)
  install(SCRIPT "${PROJECT_BINARY_DIR}/bundle-${component}.cmake" COMPONENT ${component})
endfunction()

if(PROMPTHERD_SERVER AND PROMPTHERD_DASHBOARD)
  set(dashboard NPM "${PROJECT_SOURCE_DIR}/web")
endif()
if(PROMPTHERD_SERVER)
  set(crates CRATES "${PROJECT_BINARY_DIR}/server/columnar/crate/licences")
endif()
promptherd_install(server promptherd promptherd-worker
  COMPILED_IN cli11 cpp-httplib libboost-headers nlohmann_json tomlplusplus ${dashboard} ${crates})
promptherd_install(engine promptherd-engine COMPILED_IN nlohmann_json
  CRATES "${PROJECT_BINARY_DIR}/worker/engine/crate/crate/licences")

if(PROMPTHERD_SERVER)
  install(DIRECTORY deploy docs examples DESTINATION share/promptherd COMPONENT server USE_SOURCE_PERMISSIONS
    PATTERN __pycache__ EXCLUDE)
  install(FILES README.md DESTINATION share/promptherd COMPONENT server)
  # For pip, since those who have an archive have no clone.
  install(DIRECTORY python DESTINATION share/promptherd COMPONENT server PATTERN __pycache__ EXCLUDE)
  install(FILES cli/completion/bash.script RENAME promptherd
    DESTINATION share/bash-completion/completions COMPONENT server)
  install(FILES cli/completion/zsh.script RENAME _promptherd DESTINATION share/zsh/site-functions COMPONENT server)
endif()

set(flavour cpu)
if(Libtorch_CUDA_LIBRARY)
  set(flavour cuda)
endif()
set(release "${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")

# The oldest clusters have no zstd. The lowest level keeps the engine's gigabytes from taking many minutes.
set(CPACK_GENERATOR TGZ)
set(CPACK_ARCHIVE_COMPRESSION_LEVEL 1)
set(CPACK_ARCHIVE_UID 0)
set(CPACK_ARCHIVE_GID 0)
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
set(CPACK_PACKAGE_FILE_NAME promptherd-${PROJECT_VERSION}) # The folder that both unpack into.
set(CPACK_ARCHIVE_SERVER_FILE_NAME promptherd-${release})
set(CPACK_ARCHIVE_ENGINE_FILE_NAME promptherd-engine-${release}-${flavour})
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_CUSTOM_INSTALL_VARIABLES PROMPTHERD_BUNDLE=ON)
include(CPack)
