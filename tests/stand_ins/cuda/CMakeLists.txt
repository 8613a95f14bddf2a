# A stand-in for CUDA, in build/tests/. __init__.py says how tests use it.
add_library(stand_in_cuda SHARED allocator.cpp attention.cpp driver.cpp settings.cpp threads.cpp trace.cpp)
target_link_libraries(stand_in_cuda PRIVATE Libtorch::Libtorch fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(stand_in_cuda PRIVATE
  STAND_IN_COMPILER="${CMAKE_CXX_COMPILER}" STAND_IN_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}"
  STAND_IN_CACHE="${CMAKE_CURRENT_BINARY_DIR}/kernels")
target_compile_options(stand_in_cuda PRIVATE -O1 -U_FORTIFY_SOURCE) # A fortified longjmp refuses to change stacks.
set_target_properties(stand_in_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
# Without this, at::RecordFunction checks a member that a released libtorch does not have.
target_compile_definitions(stand_in_cuda PRIVATE NDEBUG)
