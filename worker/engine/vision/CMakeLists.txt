find_package(PNG REQUIRED)
find_package(JPEG)
find_package(Webp)

promptherd_library(engine_pictures SOURCES orientation.cpp picture.cpp picture_file.cpp PRIVATE PNG::PNG)
set_source_files_properties(picture.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

# A format whose library is missing is refused by name.
if(JPEG_FOUND)
  target_link_libraries(engine_pictures PRIVATE JPEG::JPEG)
  set_property(SOURCE picture_file.cpp APPEND PROPERTY COMPILE_DEFINITIONS PROMPTHERD_JPEG)
endif()
if(Webp_FOUND)
  target_link_libraries(engine_pictures PRIVATE Webp::Webp)
  set_property(SOURCE picture_file.cpp APPEND PROPERTY COMPILE_DEFINITIONS PROMPTHERD_WEBP)
endif()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

promptherd_library(engine_vision
  SOURCES families.cpp gemma3.cpp idefics3.cpp picture_loader.cpp pixels.cpp vision_model.cpp
  PUBLIC engine_pictures engine_text
  PRIVATE Threads::Threads ZLIB::ZLIB)

promptherd_library(engine_vision_networks
  SOURCES vision_encoder.cpp
  PUBLIC engine_vision
  PRIVATE engine_tensors
  PCH engine_tensors)
