promptherd_library(server_fleet
  SOURCES accountant.cpp cargo.cpp fleet.cpp job_files.cpp jobs.cpp plan.cpp pool_health.cpp reconciler.cpp
          record_verdict.cpp verdict.cpp views.cpp waiting.cpp
  PUBLIC server_campaigns server_config server_metrics server_schedulers)
promptherd_embed(server_fleet libraries libraries.json)
