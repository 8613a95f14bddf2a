find_package(Threads REQUIRED)

promptherd_library(engine_image
  SOURCES architecture.cpp caption.cpp checkpoint.cpp drawing.cpp image_engine.cpp image_file.cpp
          lora_file.cpp lora_names.cpp prompt_tokenizer.cpp schedule.cpp
  PUBLIC engine_pictures engine_tokenizer
  PRIVATE Threads::Threads)
promptherd_picture_formats(engine_image image_file.cpp)

promptherd_library(engine_image_networks
  SOURCES blocks.cpp clip.cpp flux.cpp flux_layers.cpp load.cpp lora.cpp pipeline.cpp sampler.cpp t5.cpp
          transformer.cpp unet.cpp vae.cpp
  PUBLIC engine_image
  PRIVATE engine_tensors
  PCH engine_tensors)
