// Makes a new campaign the successor of an earlier one, from which it takes over each result that still holds.
#pragma once

#include <memory>

#include "server/campaigns/versions.hpp"
#include "server/intake/checked_prompts.hpp"
#include "server/store/result_files.hpp"
#include "server/store/store.hpp"
#include "server/submission/engine_version.hpp"

namespace promptherd {

class RowMatcher;
struct RowMatch;

// The campaign that the key "update" names.
Campaign load_predecessor(Store& store, const std::string& label);

// Whether a result of the request `then` is also one of `now`. An answer that ended by itself is the same under any
// limit that it fits into.
bool still_holds(wire::Request then, wire::Request now, const Json& meta, std::int64_t flags,
                 const Declaration& engine);

// One thread at a time uses it. The predecessor keeps all that it has.
class Update {
 public:
  // `spec` is the successor's, and outlives this. With `keep_results`, the engine's version does not matter.
  Update(Store& store, const ResultFiles& files, Campaign earlier, CampaignSpec& spec, const Declaration& engine,
         bool keep_results);
  Update(const Update&) = delete;
  Update& operator=(const Update&) = delete;
  ~Update();  // Lets the predecessor go on, unless finish() was called.

  // Gives the spec its engine version, and the predecessor's dtype if its results go on. Returns the versions to store.
  Versions settle_versions(const VersionSearch& search);

  // Pauses the predecessor, and finds out which rows have stayed.
  void prepare(const CheckedPrompts& prompts, const std::function<void()>& check_wanted);

  // In place of prepare() and all that follows it: what the update would take over now. It changes nothing.
  // {from, kept, changed, new, gone, unfinished, same_engine}
  Json foresee(const CheckedPrompts& prompts, const std::function<void()>& check_wanted);

  // For each row in order: gives it its seed.
  void match(CheckedPrompt& prompt);

  // In the transaction that stages the rows which were matched since the last: gives them the results that still hold.
  void carry(Database& db, const Staging& staging, std::span<PromptRow> rows);

  // After that transaction, and before the successor is published. The files are durable on return.
  void link_files(CampaignId successor);

  // {from, kept, changed, new, gone, unfinished, earlier}
  Json summary(Database& db) const;

  // Once the successor exists: cancels what the predecessor has left.
  void finish();

 private:
  // Rows that follow consecutive earlier ones.
  struct Run {
    std::int64_t first = 0;
    std::int64_t earlier = 0;
    std::int64_t count = 0;
  };

  void reserve_rows(const CheckedPrompts& prompts, const std::function<void()>& check_wanted);
  void find_runs(Database& db, std::int64_t first, std::span<const PromptRow> rows);
  Json counts() const;
  void read_earlier(const std::function<void()>& check_wanted);
  bool holds(Database& db, const RowMatch& match, const PromptRow& row) const;
  wire::Request earlier_request(const Rows& row) const;

  Store& store_;
  const ResultFiles& files_;
  Campaign earlier_;
  CampaignSpec& spec_;
  const Declaration& engine_;
  bool keep_results_;
  std::set<std::string> holding_;  // The short digests of the versions whose results are taken over.
  bool all_versions_hold_ = false;
  bool same_params_ = false;
  bool uses_ids_ = false;
  bool has_paused_ = false;
  std::unique_ptr<RowMatcher> matcher_;
  std::vector<RowMatch> matches_;
  std::vector<Run> runs_;
  std::int64_t kept_ = 0;
  std::int64_t carried_ = 0;
  std::int64_t changed_ = 0;
  std::int64_t new_ = 0;
};

}  // namespace promptherd
