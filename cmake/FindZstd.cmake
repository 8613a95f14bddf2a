# Defines Zstd::Zstd, for libzstd.

include(PlainLibrary)
promptherd_find_library(Zstd zstd.h zstd)
