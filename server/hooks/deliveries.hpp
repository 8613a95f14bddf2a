// The queue of events on their way to hooks. All of it works inside the caller's transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd {

struct Delivery {
  std::int64_t id = 0;
  CampaignId campaign = 0;
  std::string event_id;
  std::string event;
  std::string payload;
  std::string kind;  // command or url.
  std::string target;
  fs::path folder;
  Duration timeout{};
  int attempts = 0;  // With this one.
  int max_attempts = 0;
};

struct DeliveryOutcome {
  std::string error{};   // Empty for a success. It holds nothing of the target, nor of what that said.
  std::string output{};  // The end of what the command printed, or the webhook answered.
  bool may_pass = true;  // Whether the error is worth another attempt.
};

// Each hook gets its events in order, so one that waits holds up the later ones.
std::vector<std::int64_t> due_deliveries(Database& db, TimePoint now);

// Counts the attempt, so that a hook which ends the server cannot do so for ever. Empty if it is given up for that.
std::optional<Delivery> begin_delivery(Database& db, std::int64_t id);

void end_delivery(Database& db, const Delivery& delivery, const DeliveryOutcome& outcome, TimePoint now);

}  // namespace promptherd
