# Defines Webp::Webp, for libwebp.

include(PlainLibrary)
promptherd_find_library(Webp webp/encode.h webp)
