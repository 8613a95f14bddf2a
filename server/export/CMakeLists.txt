promptherd_library(server_export SOURCES backup.cpp results.cpp PUBLIC server_store)
