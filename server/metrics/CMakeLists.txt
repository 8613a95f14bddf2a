promptherd_library(server_metrics
  SOURCES batch_cost.cpp expenses.cpp exposition.cpp forecast.cpp prometheus.cpp record.cpp series.cpp views.cpp
  PUBLIC server_campaigns)
