# Embeds the parts of the document, each under its file's name.
file(GLOB part_files CONFIGURE_DEPENDS *.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part_files})
set(parts "")
foreach(file IN LISTS part_files)
  get_filename_component(area "${file}" NAME_WE)
  file(READ "${file}" json)
  string(APPEND parts "{\"${area}\", R\"json(${json})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT parts.inc CONTENT "@parts@" @ONLY)

promptherd_library(server_openapi SOURCES document.cpp PUBLIC server_http)
target_include_directories(server_openapi PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
