add_executable(read-gpu read_gpu.cpp)
target_link_libraries(read-gpu PRIVATE worker_gpu)
set_target_properties(read-gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
