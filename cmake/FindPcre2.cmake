# Defines Pcre2::Pcre2, for PCRE2's 8-bit library.

include(PlainLibrary)
promptherd_find_library(Pcre2 pcre2.h pcre2-8)
