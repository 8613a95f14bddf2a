find_package(CURL 7.87 REQUIRED)

promptherd_library(server_hooks
  SOURCES command.cpp deliveries.cpp hooks.cpp notifier.cpp webhook.cpp
  PUBLIC server_campaigns
  PRIVATE server_config server_models CURL::libcurl)
