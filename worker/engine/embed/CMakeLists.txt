promptherd_library(engine_embed
  SOURCES checkpoint.cpp embedder.hpp embedding_engine.cpp encoder_shape.cpp modules.cpp
  PUBLIC engine_text
  PRIVATE engine_crate)

promptherd_library(engine_embed_networks
  SOURCES backbone.hpp decoder.cpp encoder.cpp encoder_layers.cpp head.cpp load.cpp torch_embedder.cpp
  PUBLIC engine_embed
  PRIVATE engine_tensors engine_text_networks
  PCH engine_tensors)
