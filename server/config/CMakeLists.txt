find_package(tomlplusplus REQUIRED)

promptherd_library(server_config
  SOURCES config.cpp config_file.cpp local_gpus.cpp toml.cpp units.cpp
  PRIVATE common_system tomlplusplus::tomlplusplus)
