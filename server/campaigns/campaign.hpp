// A campaign as the rules see it. All of this folder works inside the caller's transaction and reads no clock.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/base/params.hpp"
#include "common/wire/campaign_fields.hpp"
#include "common/wire/worker_protocol.hpp"
#include "server/campaigns/breaker.hpp"
#include "server/store/database.hpp"
#include "server/store/page.hpp"

namespace promptherd {

// Prompts by state, of a campaign or a chunk.
struct Counts {
  static Counts from(const Rows& row);

  std::int64_t unfinished() const { return pending + running; }
  std::int64_t total() const { return unfinished() + done + failed + cancelled; }

  // In the words for a prompt's state.
  std::string_view state() const;

  std::int64_t pending = 0;
  std::int64_t running = 0;
  std::int64_t done = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
};

// Recent throughput. It counts only the time in which prompts were being computed, and forgets within minutes.
struct Pace {
  // `gap` is the time since the last prompt ended, and `duration` how long this one took.
  void add_prompt(Duration gap, Duration duration);
  std::optional<double> per_second() const;

  double prompts = 0;
  double milliseconds = 0;
};

// allocation.hpp describes these.
struct Allocation {
  double seconds = 0;
  double gpu_seconds = 0;  // The part of those that was on GPUs.
  double computing_seconds = 0;
  std::optional<double> max_gpu_hours;
};

struct Campaign {
  static Campaign from(const Rows& row);

  bool uses(const std::string& pool) const;
  bool wants_work() const { return !paused && counts.unfinished() > 0; }
  wire::EngineSpec engine() const;

  CampaignId id = 0;
  CampaignSpec spec;
  Counts counts;
  bool paused = false;
  Breaker loading;       // Counts engines that did not get ready.
  Duration load_time{};  // Of the last engine that got ready.
  Pace pace;
  TimePoint created_at;
  TimePoint progressed_at;
  std::int64_t worker_count = 0;  // Those that hold some of its prompts.
  bool container_failed = false;  // That was the last failure of `loading`.
  std::int64_t refused = 0;       // Of the failed prompts, those that were refused at submission.
  std::int64_t chunks = 0;
  std::string engine_key{};    // Campaigns with the same key can share a running engine.
  std::string pause_reason{};  // pilot, budget, engine_changed or update. Empty if a person has paused it.
  std::vector<std::string> changed_files{};  // Of its engine, if that is the reason.
  bool piloting = false;
  Allocation allocation{};
};

// Throws not_found.
Campaign load_campaign(Database& db, CampaignId id);
bool campaign_exists(Database& db, CampaignId id);

// Oldest first.
std::vector<Campaign> unfinished_campaigns(Database& db);
std::int64_t count_unfinished_campaigns(Database& db);

// Those that are unfinished and not paused, oldest first, for as long as `visit` returns true. An empty `pool` means
// any.
void for_each_active_campaign(Database& db, const std::string& pool, const std::function<bool(const Campaign&)>& visit);

// The numbers of GPUs above 1 that their engines have, that of the oldest campaign first.
std::vector<std::int64_t> wide_engines(Database& db, const std::string& pool);

// For the few members that may change: the engine's version and dtype.
void save_spec(Database& db, CampaignId id, const CampaignSpec& spec);

std::string engine_key_of(CampaignId id, const CampaignSpec& spec);

// A worker could be handed some of this chunk of the campaign ?1 now. The index waiting_chunks finds them.
inline constexpr std::string_view chunk_is_waiting =
    "pending > 0 AND (running = 0 OR divided) AND awaited = 0 AND chunk_index < (SELECT chunks FROM campaigns WHERE id "
    "= ?1)";

// Those chunks, counted up to `limit`.
std::int64_t waiting_chunks(Database& db, CampaignId id, std::int64_t limit);

// From now on, its pending prompts wait for a worker even while others of it run.
void divide_chunk(Database& db, CampaignId id, std::int64_t chunk);

Json view_counts(const Counts& counts);

// Newest first. An empty filter takes all, and `view` may return null to leave one out.
Page list_campaigns(Database& db, PageRange range, const std::string& name, const std::string& idempotency_key,
                    const std::function<Json(const Campaign&)>& view);

}  // namespace promptherd
