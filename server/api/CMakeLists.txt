add_subdirectory(openapi)

promptherd_library(server_api
  SOURCES attachment_routes.cpp browse_routes.cpp campaign_routes.cpp campaign_view.cpp dashboard.cpp event_routes.cpp
          failure_routes.cpp fleet_routes.cpp authorize.cpp hook_routes.cpp lifetime.cpp openai_routes.cpp page_routes.cpp replies.cpp
          report_routes.cpp restore_routes.cpp result_routes.cpp routes.cpp server_routes.cpp session_routes.cpp submit_routes.cpp tokens.cpp
          upload_routes.cpp worker_routes.cpp
  PUBLIC server_batches server_dashboard server_export server_fleet server_hooks server_http server_intake server_metrics
  PRIVATE common_client server_openapi)
