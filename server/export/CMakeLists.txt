promptherd_library(server_export SOURCES results.cpp PUBLIC server_store)
