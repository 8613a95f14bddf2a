promptherd_library(server_api
  SOURCES campaign_routes.cpp fleet_routes.cpp gate.cpp lifetime.cpp replies.cpp result_routes.cpp routes.cpp
          server_routes.cpp submit_routes.cpp tokens.cpp worker_routes.cpp
          batch_keeper.cpp hook_routes.cpp openai.cpp
  PUBLIC server_batches server_export server_fleet server_hooks server_http server_intake server_metrics)

target_sources(server_api PRIVATE browse_routes.cpp dashboard.cpp event_routes.cpp page_routes.cpp session_routes.cpp)
target_link_libraries(server_api PUBLIC server_dashboard)

add_subdirectory(openapi)
target_link_libraries(server_api PRIVATE server_openapi)
