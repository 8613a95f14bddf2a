promptherd_library(engine_text
  SOURCES architecture.cpp cache_space.cpp checkpoint.cpp choices.cpp generation.cpp prefix_cache.cpp
          prompt_picture.cpp prompter.cpp reply.cpp rope.cpp sequence.cpp text_engine.cpp
          answer/answer_reader.cpp answer/tool_calls.cpp grammar/grammar_compiler.cpp grammar/matching.cpp
          families/gemma3.cpp families/gpt2.cpp families/idefics3.cpp families/llama.cpp families/mistral.cpp
          families/olmo2.cpp families/phi3.cpp families/qwen2.cpp families/qwen3.cpp families/qwen3_moe.cpp
          families/reading.cpp families/smollm3.cpp
  PUBLIC engine_kernels engine_template engine_tokenizer
  PRIVATE engine_crate)

promptherd_library(engine_text_networks
  SOURCES experts.cpp kv_cache.cpp layout.cpp load.cpp network.cpp readout.cpp sampler.cpp torch_predictor.cpp
          attention/attention.cpp attention/cpu_kernel.cpp attention/gpu_kernel.cpp attention/plain.cpp
          attention/ragged.cpp
  PUBLIC engine_text engine_vision
  PRIVATE engine_tensors engine_vision_networks
  PCH engine_tensors)
