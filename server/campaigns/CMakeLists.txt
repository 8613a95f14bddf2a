promptherd_library(server_campaigns
  SOURCES campaign.cpp control.cpp fairness.cpp hand_out.cpp leases.cpp reports.cpp submission.cpp workers.cpp
  PUBLIC server_store)
