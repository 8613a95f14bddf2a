promptherd_library(engine_tokenizer
  SOURCES configuration.cpp disguise.cpp tokenizer.cpp
  PUBLIC engine_runtime
  PRIVATE engine_crate)
