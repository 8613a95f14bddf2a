find_package(PNG REQUIRED)
find_package(JPEG)
find_package(Webp)

promptherd_library(engine_pictures SOURCES orientation.cpp picture.cpp picture_file.cpp PRIVATE PNG::PNG)

# A format whose library is missing is refused by name.
if(JPEG_FOUND)
  target_link_libraries(engine_pictures PRIVATE JPEG::JPEG)
  set_property(SOURCE picture_file.cpp APPEND PROPERTY COMPILE_DEFINITIONS PROMPTHERD_JPEG)
endif()
if(Webp_FOUND)
  target_link_libraries(engine_pictures PRIVATE Webp::Webp)
  set_property(SOURCE picture_file.cpp APPEND PROPERTY COMPILE_DEFINITIONS PROMPTHERD_WEBP)
endif()
