// A batch of OpenAI's API: a campaign, with a file before it and two after. All of this works inside the caller's
// transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd {

struct BatchRequest {
  std::string endpoint;
  std::string input_file;
  std::string completion_window;
  Duration window{};
  Json metadata{};
  Json options{};  // Keys for the campaign's submission.
  std::optional<Duration> output_life{};
};

// One that has not ended.
struct Batch {
  std::string id;
  BatchRequest request;
  std::string status;
  std::string model;
  std::optional<CampaignId> campaign;
  bool overdue = false;  // Its campaign was cancelled at the end of the window.
  TimePoint expires_at;
};

struct BatchEnd {
  std::string_view status;
  Json errors{};
  Json request_counts{};
  Json usage{};
  std::string output_file{};
  std::string error_file{};
};

// Returns its id. Refuses an input file that is missing, or is no upload.
std::string create_batch(Database& db, const BatchRequest& request, TimePoint now);

// Oldest first.
std::vector<Batch> open_batches(Database& db);

// Only marks it as cancelling. Throws not_found, and conflict if it is too late.
void cancel_batch(Database& db, const std::string& id, TimePoint now);

// As its lines do. The campaign's own takes its place, unless that has a command.
void name_model(Database& db, const std::string& id, const std::string& model);

// Shows why one that is validating has to wait. The errors go once it has a campaign, and stay if it expires.
void note_outage(Database& db, const std::string& id, const Json& errors);

void link_campaign(Database& db, const std::string& id, CampaignId campaign, TimePoint now);

// Before its campaign is cancelled. Does nothing to one that is being cancelled.
void mark_overdue(Database& db, const std::string& id);

void begin_finalizing(Database& db, const std::string& id, TimePoint now);

// One that is being cancelled ends as cancelled, whatever `end` says.
void end_batch(Database& db, const std::string& id, const BatchEnd& end, TimePoint now);

// Whether some batch waits for the server itself, and not for its campaign.
bool has_batch_work(Database& db);

// OpenAI's object. Throws not_found.
Json view_batch(Database& db, const std::string& id);

// Up to `limit` of those, newest first.
Json list_batches(Database& db, const std::string& after, std::int64_t limit);

}  // namespace promptherd
