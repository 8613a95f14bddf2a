add_library(engine_kernels STATIC attention.cpp encoder.cpp group_norm.cpp product.cpp rows.cpp sampler.cpp winograd.cpp)
target_compile_options(engine_kernels PRIVATE -O3 -ffp-contract=fast -Wno-psabi)
set_target_properties(engine_kernels PROPERTIES UNITY_BUILD OFF) # They include nothing heavy.
