promptherd_library(server_schedulers
  SOURCES job_script.cpp local.cpp scheduler.cpp slurm.cpp slurm_text.cpp
  PUBLIC common_system server_config)
