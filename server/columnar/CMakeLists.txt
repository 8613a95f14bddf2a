find_package(Zstd REQUIRED)

promptherd_crate(server_columnar columnar columnar.hpp)
target_link_libraries(server_columnar INTERFACE Zstd::Zstd)
