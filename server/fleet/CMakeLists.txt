promptherd_library(server_fleet
  SOURCES accountant.cpp exclusions.cpp file_transfer.cpp fleet.cpp job_files.cpp job_needs.cpp jobs.cpp plan.cpp pool_health.cpp reconciler.cpp
          record_verdict.cpp verdict.cpp views.cpp campaign_status.cpp
  PUBLIC server_campaigns server_config server_metrics server_schedulers)
promptherd_embed(server_fleet libraries libraries.json)
