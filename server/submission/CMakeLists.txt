promptherd_library(server_submission
  SOURCES admissions.cpp command_words.cpp downloads.cpp engine_version.cpp fetch_model.cpp model_check.cpp request.cpp
          stored.cpp submissions.cpp
          engines/libraries.cpp engines/model_traits.cpp engines/named_engine.cpp engines/servers.cpp
  PUBLIC server_fleet server_hooks server_intake server_models)
