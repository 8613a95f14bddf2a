promptherd_library(worker_containers
  SOURCES container.cpp enroot.cpp gpu_choice.cpp host_program.cpp mounts.cpp runtimes.cpp
  PUBLIC common_system common_wire worker_gpu)
