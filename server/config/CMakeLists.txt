promptherd_library(server_config
  SOURCES config.cpp config_file.cpp container.cpp local_gpus.cpp pool.cpp table.cpp
  PUBLIC common_wire
  PRIVATE common_system common_toml)
