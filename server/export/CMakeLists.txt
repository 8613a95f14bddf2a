find_package(LibArchive REQUIRED)

promptherd_library(server_export
  SOURCES archive.cpp backup.cpp causes.cpp column_types.cpp columns.cpp comparison.cpp csv.cpp formats.cpp history.cpp
          image_folder.cpp manifest.cpp methods.cpp npy.cpp parquet.cpp parquet_columns.cpp parquet_pictures.cpp
          results.cpp source.cpp webdataset.cpp
  PUBLIC server_campaigns server_store
  PRIVATE server_columnar server_fleet server_metrics LibArchive::LibArchive)
