promptherd_library(server_campaigns
  SOURCES allocation.cpp awaited.cpp campaign.cpp control.cpp counting.cpp fairness.cpp file_audit.cpp flag_counts.cpp
          hand_out.cpp hosts.cpp leases.cpp losses.cpp pilot.cpp prefix_order.cpp prefix_queue.cpp probes.cpp
          redaction.cpp reports.cpp restore.cpp sharing.cpp stars.cpp states.cpp stepwise.cpp submission.cpp
          versions.cpp workers.cpp
  PUBLIC server_store)
