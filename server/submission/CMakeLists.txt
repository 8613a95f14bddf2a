find_package(Boost 1.81 CONFIG REQUIRED)
promptherd_library(server_submission
  SOURCES admissions.cpp answer_checks.cpp chains.cpp command_words.cpp downloads.cpp engine_version.cpp
          fetch_model.cpp file_digests.cpp login_node.cpp model_check.cpp request.cpp resubmission.cpp row_matcher.cpp
          settling.cpp source_files.cpp stored.cpp submissions.cpp update.cpp version_watch.cpp
          engines/libraries.cpp engines/model_traits.cpp engines/named_engine.cpp engines/servers.cpp
  PUBLIC server_fleet server_hooks server_intake server_models
  PRIVATE Boost::headers server_export server_metrics server_survey)
