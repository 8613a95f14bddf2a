cxx_compiler: [gxx]
cxx_compiler_version: ["14"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.17"] # CentOS 7.
libtorch_build: [cpu_mkl, cuda129_mkl] # CUDA 12.9 is the last release that serves V100s.
