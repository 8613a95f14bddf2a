find_package(LibArchive REQUIRED)

promptherd_library(server_export
  SOURCES archive.cpp backup.cpp columns.cpp csv.cpp formats.cpp history.cpp image_folder.cpp results.cpp source.cpp webdataset.cpp
  PUBLIC server_campaigns server_store
  PRIVATE server_fleet LibArchive::LibArchive)
