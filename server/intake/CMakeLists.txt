promptherd_library(server_intake
  SOURCES command_words.cpp model_check.cpp prompt_file.cpp prompt_object.cpp pulls.cpp submission_request.cpp uploads.cpp
  PUBLIC server_campaigns server_config server_models)
