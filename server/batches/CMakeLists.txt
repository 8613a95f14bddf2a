find_package(OpenSSL REQUIRED)

promptherd_library(server_batches
  SOURCES batch.cpp batch_driver.cpp batch_request.cpp files.cpp multipart.cpp output.cpp response_bodies.cpp
  PUBLIC server_export server_submission
  PRIVATE OpenSSL::Crypto)
