find_package(Boost 1.81 CONFIG REQUIRED)

promptherd_library(server_schedulers
  SOURCES commands.cpp gridengine.cpp gridengine_text.cpp htcondor.cpp htcondor_text.cpp job_script.cpp local.cpp
          scheduler.cpp slurm.cpp slurm_accounting.cpp slurm_text.cpp
  PUBLIC common_system server_config
  PRIVATE Boost::headers)
