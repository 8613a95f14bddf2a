# The Rust toolchain, which only the crates need. scripts/cargo makes this environment when it is first used.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rust=1.96
  - gcc_impl_linux-64=14.4 # Links the crates' build scripts.
  - sysroot_linux-64=2.17
