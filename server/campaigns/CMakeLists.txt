promptherd_library(server_campaigns
  SOURCES campaign.cpp control.cpp fairness.cpp hand_out.cpp hosts.cpp leases.cpp losses.cpp reports.cpp
          sharing.cpp states.cpp stepwise.cpp submission.cpp workers.cpp
  PUBLIC server_store)
