promptherd_library(server_metrics
  SOURCES exposition.cpp prometheus.cpp record.cpp series.cpp views.cpp
  PUBLIC server_campaigns)
