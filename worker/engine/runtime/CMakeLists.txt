# What every engine needs. ATen's headers are slow to compile, so the parts without tensors are a target of their own.
promptherd_library(engine_runtime SOURCES config.cpp memory.cpp protocol.cpp safetensors.cpp settings.cpp)

add_library(engine_tensors STATIC device.cpp layers.cpp weights.cpp)
target_link_libraries(engine_tensors PUBLIC engine_runtime Libtorch::Libtorch PRIVATE ${CMAKE_DL_LIBS})
target_precompile_headers(engine_tensors PRIVATE <ATen/ATen.h> ../../../common/base/precompiled.hpp)
