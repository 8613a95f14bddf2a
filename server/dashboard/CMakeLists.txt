find_package(OpenSSL REQUIRED)
find_package(TurboJpeg REQUIRED)
find_package(Webp REQUIRED)

include(Dashboard)
promptherd_dashboard(page_files)

promptherd_library(server_dashboard
  SOURCES attempt_log.cpp campaign_search.cpp choice_tally.cpp chunk_map.cpp downloads.cpp prompt_search.cpp session.cpp
          slices.cpp sweep.cpp throughput.cpp thumbnail.cpp "${page_files}"
  PUBLIC server_campaigns server_fleet
  PRIVATE server_intake OpenSSL::Crypto TurboJpeg::TurboJpeg Webp::Webp)
