find_package(CURL 7.87 REQUIRED)

promptherd_library(server_models
  SOURCES blob_download.cpp curl_handle.cpp dataset.cpp file_choice.cpp hub.cpp library_files.cpp hub_api.cpp hub_client.cpp hub_settings.cpp
          model_cache.cpp model_name.cpp retry_after.cpp system_certificates.cpp
  PRIVATE common_system common_wire CURL::libcurl)
