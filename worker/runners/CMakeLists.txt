find_package(Boost 1.81 CONFIG REQUIRED) # For the HTTP parser of Beast, which is all headers.

promptherd_library(worker_runners
  SOURCES conversation.cpp in_flight.cpp reply_files.cpp reply_keys.cpp runner.cpp scratch.cpp script_runner.cpp
          http/concurrency.cpp http/connections.cpp http/dialect.cpp http/http_runner.cpp http/response.cpp
          http/server_address.cpp http/server_process.cpp
          json_lines/json_lines_runner.cpp json_lines/messages.cpp
          process/engine_process.cpp process/engine_usage.cpp process/job_log.cpp process/moved_paths.cpp
          process/named_engine.cpp process/reaper.cpp
  PUBLIC common_system common_wire worker_containers worker_gpu
  PRIVATE Boost::headers)
promptherd_embed(worker_runners engine_programs "${PROJECT_SOURCE_DIR}/examples/*ers_engine.py" NAMED)
promptherd_embed(worker_runners engine_library "${PROJECT_SOURCE_DIR}/python/src/promptherd/engine.py")
