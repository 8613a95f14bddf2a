find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)

promptherd_library(server_http
  SOURCES listener.cpp message.cpp router.cpp
  PUBLIC common_system
  PRIVATE Boost::headers Boost::url)
