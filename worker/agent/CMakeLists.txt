promptherd_library(worker_agent
  SOURCES agent.cpp downloader.cpp engine_loop.cpp gpu_meter.cpp log_sender.cpp meter.cpp outbox.cpp server_connection.cpp
          sync_loop.cpp time_limit.cpp uploader.cpp work_queue.cpp
  PUBLIC common_client worker_runners)

promptherd_program(promptherd-worker main.cpp worker_agent)
