# Each of these is a folder here, whose NAME.hpp declares pool_schema(), survey() and make_adapter() in the namespace NAME.
set(cluster_schedulers slurm gridengine htcondor pbs)

set(sources commands.cpp job_script.cpp local/adapter.cpp registry.cpp scheduler.cpp survey.cpp survey.hpp)
set(includes "")
set(entries "")
foreach(name IN LISTS cluster_schedulers)
  file(GLOB own_sources CONFIGURE_DEPENDS "${name}/*.cpp")
  list(APPEND sources ${own_sources})
  string(APPEND includes "#include \"server/schedulers/${name}/${name}.hpp\"\n")
  string(APPEND entries " {${name}::pool_schema(), ${name}::survey(), ${name}::make_adapter},")
endforeach()
file(CONFIGURE OUTPUT cluster_schedulers.inc CONTENT "@includes@#define PROMPTHERD_CLUSTER_SCHEDULERS@entries@\n" @ONLY)

find_package(Boost 1.81 CONFIG REQUIRED)
promptherd_library(server_schedulers SOURCES ${sources} PUBLIC common_system common_wire server_config PRIVATE Boost::headers common_toml)
target_include_directories(server_schedulers PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

# All that the command line may know of the schedulers.
add_library(server_survey INTERFACE survey.hpp)
target_link_libraries(server_survey INTERFACE common_base $<LINK_ONLY:server_schedulers>)
