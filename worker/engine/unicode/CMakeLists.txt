promptherd_library(engine_unicode SOURCES regex.cpp unicode.cpp PRIVATE Pcre2::Pcre2 Utf8proc::Utf8proc)
