promptherd_library(worker_runners
  SOURCES in_flight.cpp reply_files.cpp runner.cpp scratch.cpp script_runner.cpp
          json_lines/json_lines_runner.cpp json_lines/messages.cpp
          process/engine_process.cpp process/engine_usage.cpp process/job_log.cpp process/moved_paths.cpp
          process/reaper.cpp
  PUBLIC common_system common_wire worker_containers worker_gpu)
