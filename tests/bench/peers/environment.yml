# What the benchmarks compare promptherd with. diffusers and transformers come from the project's own environment.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp=9222=cpu_mkl*
  - python=3.13
  - pip=26.2
  - pip:
      - dask==2026.11.0
      - distributed==2026.11.0
      - gguf==0.19.0
      - hyperqueue==0.27.0
      - parsl==2026.10.26
