promptherd_library(worker_agent
  SOURCES agent.cpp backlog.cpp engine_loop.cpp engine_messages.cpp engine_process.cpp in_flight.cpp work_queue.cpp
          engine_supervision.cpp engine_usage.cpp job_log.cpp meter.cpp scratch.cpp time_limit.cpp
          reaper.cpp launch.cpp sync_loop.cpp moved_paths.cpp outbox.cpp reply_files.cpp script_run.cpp server_connection.cpp
          uploader.cpp
  PUBLIC common_client common_system common_wire worker_containers worker_gpu)

promptherd_program(promptherd-worker main.cpp worker_agent)
