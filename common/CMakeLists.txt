# `base` is all that the engine uses, so that it builds with few libraries beside libtorch.
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.12 REQUIRED) # The conversion macros serve ordered_json from this release on.
find_package(Threads REQUIRED)

add_library(common_base STATIC
  base/chat_rules.cpp base/denial.cpp base/environment.cpp base/files.cpp base/json.cpp base/message.cpp
  base/params.cpp base/text.cpp)
target_link_libraries(common_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(common_base PUBLIC PROMPTHERD_VERSION="${PROJECT_VERSION}")
target_precompile_headers(common_base PRIVATE base/precompiled.hpp)

if(NOT PROMPTHERD_SERVER AND NOT PROMPTHERD_WORKER)
  add_library(common_wire INTERFACE wire/job_faults.hpp wire/request.hpp wire/worker_protocol.hpp) # worker_gpu needs its types alone.
  target_link_libraries(common_wire INTERFACE common_base)
  return()
endif()

find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)

promptherd_library(common_system
  SOURCES system/base64.cpp system/folders.cpp system/hash.cpp system/libtorch_build.cpp system/log.cpp system/peer.cpp
          system/process.cpp system/units.cpp system/programs.cpp
  PRIVATE OpenSSL::Crypto spdlog::spdlog)

if(PROMPTHERD_SERVER)
  find_package(tomlplusplus REQUIRED)
  promptherd_library(common_toml SOURCES system/toml.cpp PRIVATE tomlplusplus::tomlplusplus)
endif()


promptherd_library(common_wire SOURCES wire/campaign_fields.cpp wire/data_files.cpp wire/embedding.cpp wire/engine_figures.hpp wire/file_group.cpp wire/flags.cpp wire/home.cpp wire/request.cpp wire/worker_protocol.cpp PUBLIC common_system)

find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
promptherd_library(common_client SOURCES client/http_client.cpp PRIVATE common_system common_wire OpenSSL::SSL)
set_source_files_properties(client/http_client.cpp PROPERTIES COMPILE_DEFINITIONS CPPHTTPLIB_OPENSSL_SUPPORT)
target_include_directories(common_client SYSTEM PRIVATE "${HTTPLIB_INCLUDE_DIR}")
