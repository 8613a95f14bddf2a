find_package(PNG REQUIRED)
find_package(JPEG)
find_package(Webp)
find_package(Threads REQUIRED)

promptherd_library(engine_image
  SOURCES architecture.cpp caption.cpp checkpoint.cpp drawing.cpp image_engine.cpp image_file.cpp
          lora_file.cpp lora_names.cpp prompt_tokenizer.cpp schedule.cpp
  PUBLIC engine_pictures engine_tokenizer
  PRIVATE PNG::PNG Threads::Threads)

# A format whose library is missing is refused by name.
if(JPEG_FOUND)
  target_link_libraries(engine_image PRIVATE JPEG::JPEG)
  set_property(SOURCE image_file.cpp APPEND PROPERTY COMPILE_DEFINITIONS PROMPTHERD_JPEG)
endif()
if(Webp_FOUND)
  target_link_libraries(engine_image PRIVATE Webp::Webp)
  set_property(SOURCE image_file.cpp APPEND PROPERTY COMPILE_DEFINITIONS PROMPTHERD_WEBP)
endif()

promptherd_library(engine_image_networks
  SOURCES blocks.cpp clip.cpp flux.cpp flux_layers.cpp load.cpp lora.cpp pipeline.cpp sampler.cpp t5.cpp
          transformer.cpp unet.cpp vae.cpp
  PUBLIC engine_image
  PRIVATE engine_tensors
  PCH engine_tensors)
