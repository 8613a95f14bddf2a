find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(OpenSSL 3 REQUIRED)

promptherd_library(server_http
  SOURCES certificate.cpp connection_limit.cpp listener.cpp message.cpp router.cpp
  PUBLIC common_system
  PRIVATE common_wire Boost::headers Boost::url OpenSSL::SSL)
set_source_files_properties(listener.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # Beast is slow to compile.
