promptherd_library(engine_text
  SOURCES architecture.cpp cache_space.cpp checkpoint.cpp generation.cpp prompter.cpp rope.cpp text_engine.cpp
  PUBLIC engine_kernels engine_template engine_tokenizer)

promptherd_library(engine_text_networks
  SOURCES attention.cpp gpt2.cpp kv_cache.cpp layout.cpp llama.cpp load.cpp sampler.cpp
  PUBLIC engine_text
  PRIVATE engine_tensors
  PCH engine_tensors)
