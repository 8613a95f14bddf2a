# Everything that builds, tests and lints promptherd. `./run` makes this environment, and for CUDA
# it swaps the `cpu_mkl` builds for `cuda129_mkl`: CUDA 12.9 is the last release that serves V100s.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=14.4
  - conda-gcc-specs
  - sysroot_linux-64=2.17 # The programs start on CentOS 7.
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - nodejs=24
  # Libraries
  - libtorch=2.10.0=cpu_mkl*
  - cli11=2.7
  - cpp-httplib=0.43
  - cuda-crt-dev_linux-64=12.9
  - cuda-cudart-dev_linux-64=12.9
  - expat=2.8
  - fmt=12.1
  - libarchive=3.8
  - libboost-devel=1.91
  - libcurl=8.23
  - libjpeg-turbo=3.2
  - libpng=1.6
  - libsqlite=3.54
  - libwebp-base=1.6
  - nlohmann_json=3.12
  - openssl=3.6
  - spdlog=1.17
  - tomlplusplus=3.3
  - zlib=1.3
  # Tests, and the reference implementations that they compare against
  - gtest=1.17
  - rapidcheck=2023.4
  - clangxx=22.1
  - compiler-rt=22.1
  - cuda-nvml-dev=12.9
  - prometheus=2.34
  - python=3.13
  - pytorch=2.10.0=cpu_mkl*
  - diffusers=0.35.2
  - transformers=5.9.0
  - jinja2=3.1
  - jsonschema=4
  - pydantic=2
  - pytest=9.1
  - pytest-xdist=3.8
  - requests=2.34
  - datasets=5.0
  - hypothesis=6
  - ipykernel=7.4
  - nbclient=0.11
  - openai=2.29
  - openpyxl=3.1
  - webdataset=1.0
  - zsh=5.9
  # The Python package
  - hatchling=1.32
  - httpx=0.28
  - pandas=3.0
  - pillow=12.3
  - python-build=1.6
  - tqdm=4.70
  # Linters
  - clang-22=22.1
  - clang-tools=22.1
  - mypy=1.20
  - pandas-stubs=3.0
  - types-tqdm=4.67
  - ruff=0.16
  - shellcheck=0.11
  # What conda-forge lacks
  - pip=26.2
  - pip:
      - onnxruntime==1.32.0
      - schemathesis==4.32.5
      - sentence-transformers==6.3.0
