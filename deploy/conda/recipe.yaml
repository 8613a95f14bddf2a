# Three packages from this checkout, with the libraries of conda-forge:
#
#   rattler-build build --recipe deploy/conda/recipe.yaml
context:
  version: 0.1.0

recipe:
  name: promptherd
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0

outputs:
  - package:
      name: promptherd
    build:
      skip: not linux
      script:
        - cmake -S . -B conda-server -G Ninja $CMAKE_ARGS -DPROMPTHERD_ENGINE=OFF -DPROMPTHERD_TESTS=OFF
        - cmake --build conda-server --parallel $CPU_COUNT
        - cmake --install conda-server --component server --prefix $PREFIX
    requirements:
      build:
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
        - cmake >=3.22
        - ninja
        - nodejs >=22.12 # For the dashboard, whose packages npm fetches during the build.
        - rust >=1.88 # For Parquet and Arrow, whose crates cargo fetches during the build.
      host:
        - cli11
        - cpp-httplib 0.43.*
        - expat
        - fmt
        - libarchive
        - zstd
        - libboost-devel >=1.81
        - libcurl >=7.87
        - libiconv
        - libjpeg-turbo
        - libpng
        - libsqlite >=3.37
        - libwebp-base
        - nlohmann_json >=3.12
        - openssl >=3
        - spdlog
        - tomlplusplus
        - zlib
    tests:
      - script:
          - promptherd --version
          - promptherd-worker --version

  - package:
      name: promptherd-engine
    build:
      skip: not linux
      script:
        - cmake -S . -B conda-engine -G Ninja $CMAKE_ARGS -DPROMPTHERD_SERVER=OFF -DPROMPTHERD_WORKER=OFF -DPROMPTHERD_TESTS=OFF
        - cmake --build conda-engine --parallel $CPU_COUNT
        - cmake --install conda-engine --component engine --prefix $PREFIX
    requirements:
      build:
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
        - cmake >=3.22
        - ninja
        - ${{ compiler('c') }} # For Oniguruma, which the crate of tokenizers brings.
        - rust >=1.88 # For tokenizers, chat templates and grammars, whose crates cargo fetches during the build.
      host:
        - fmt
        - libjpeg-turbo
        - libpng
        - libtorch 2.10.* ${{ libtorch_build }}*
        - libwebp-base
        - nlohmann_json >=3.11
        - zlib
        - if: libtorch_build != "cpu_mkl"
          then: [cuda-crt-dev_linux-64 12.9.*, cuda-cudart-dev_linux-64 12.9.*]
      run:
        - libtorch 2.10.* ${{ libtorch_build }}*
      run_constraints:
        - promptherd ==${{ version }}
    tests:
      - script:
          - promptherd-engine --version

  - package:
      name: promptherd-python
    build:
      noarch: python
      script: python -m pip install --no-deps --no-build-isolation ./python
    requirements:
      host: [python >=3.9, pip, hatchling >=1.21]
      run: [python >=3.9, "httpx >=0.24,<1"]
    tests:
      - python:
          imports: [promptherd]

about:
  license: MIT
  license_file: LICENSE
  summary: Turns a list of prompts into results on a shared GPU cluster
