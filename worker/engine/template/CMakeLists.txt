promptherd_library(engine_template
  SOURCES functions.cpp sources.cpp template.cpp
  PRIVATE engine_crate engine_runtime)
