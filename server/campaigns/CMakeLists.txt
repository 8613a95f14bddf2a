promptherd_library(server_campaigns
  SOURCES allocation.cpp awaited.cpp campaign.cpp control.cpp counting.cpp fairness.cpp file_audit.cpp flag_counts.cpp pilot.cpp probes.cpp restore.cpp hand_out.cpp hosts.cpp leases.cpp losses.cpp redaction.cpp reports.cpp
          sharing.cpp states.cpp stepwise.cpp submission.cpp versions.cpp workers.cpp
  PUBLIC server_store)
