promptherd_library(engine_pictures SOURCES orientation.cpp picture.cpp picture_file.cpp)
set_source_files_properties(picture.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
promptherd_picture_formats(engine_pictures picture_file.cpp)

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
