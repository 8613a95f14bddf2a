promptherd_library(worker_gpu SOURCES grant.cpp)
