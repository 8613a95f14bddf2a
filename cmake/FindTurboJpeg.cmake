# Defines TurboJpeg::TurboJpeg, for libjpeg-turbo's own interface. CMake's FindJPEG knows only libjpeg's.

include(PlainLibrary)
promptherd_find_library(TurboJpeg turbojpeg.h turbojpeg)
