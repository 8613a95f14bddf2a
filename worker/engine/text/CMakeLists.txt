promptherd_library(engine_text
  SOURCES architecture.cpp cache_space.cpp checkpoint.cpp generation.cpp prompt_picture.hpp prompter.cpp rope.cpp
          text_engine.cpp
  PUBLIC engine_kernels engine_template engine_tokenizer)

promptherd_library(engine_text_networks
  SOURCES gpt2.cpp kv_cache.cpp layout.cpp llama.cpp load.cpp sampler.cpp torch_predictor.cpp
          attention/attention.cpp attention/cpu_kernel.cpp attention/gpu_kernel.cpp attention/plain.cpp
          attention/ragged.cpp
  PUBLIC engine_text
  PRIVATE engine_tensors
  PCH engine_tensors)
