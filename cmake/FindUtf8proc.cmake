# Defines Utf8proc::Utf8proc, for utf8proc.

include(PlainLibrary)
promptherd_find_library(Utf8proc utf8proc.h utf8proc)
