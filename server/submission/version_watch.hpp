// Notices when the files of a campaign's engine change. A campaign without a result goes on with the new version. Any
// other is blocked until the change is undone or a person decides.
//
// A file that the engine writes itself is no part of its version. It is known by one of these signs, and then stays so
// for that command:
//   - The engine holds it open for writing.
//   - It appears or grows while the engine works towards its first result, or is rewritten in two such tries.
//   - The command names it, and it first appears while the campaign's workers run.
//   - It or its folder is named as a log, and it appears or grows while they run.
// Source code is never taken for one.
#pragma once

#include "common/system/ticker.hpp"
#include "server/campaigns/versions.hpp"
#include "server/submission/engine_version.hpp"

namespace promptherd {

// Any thread but the event loop's may call.
class VersionWatch {
 public:
  // Goes over the campaigns under way every few seconds, for as long as this object lives.
  VersionWatch(fs::path home, Store& store, ChangeSignal& changes);

  FileDigests& digests() { return digests_; }

  // For a campaign that is about to be stored.
  VersionSearch search_for(const CampaignSpec& spec, FileDigests::Patience patience);

  // Before the reports of a call that has the facts of its engine. Throws `unavailable` if that would take long.
  void check_for_worker(const wire::SyncRequest& request);

  // Before a person has a campaign go on, or takes its results for current. Throws `conflict` if its engine has
  // changed, unless it is to `keep_results`.
  void expect_unchanged(CampaignId id, bool keep_results, const std::function<void()>& check_wanted);

  // Before a campaign's version is compared with that of its successor.
  void learn_from(CampaignId id, const std::function<void()>& check_wanted);

 private:
  enum class Occasion { round, worker, person, mixing };

  struct Finding {
    Campaign campaign;
    wire::EngineVersion version{};     // As it is now.
    std::vector<std::string> paths{};  // That have changed, as its user would name them.
  };

  Finding look(CampaignId id, Occasion occasion, const FileDigests::Patience& patience,
               const std::vector<std::string>& held_open = {});
  bool is_written_by_engine(const Campaign& campaign, const wire::VersionFile* before, const std::string& path,
                            Occasion occasion);
  std::vector<std::string> review(CampaignId id, Occasion occasion, const FileDigests::Patience& patience,
                                  const std::vector<std::string>& held_open = {});
  void go_round();

  fs::path home_;
  Store& store_;
  ChangeSignal& changes_;
  FileDigests digests_;
  std::mutex mutex_;
  std::set<std::pair<CampaignId, std::string>> rewritten_;  // Files for which an engine has been started again.
  std::map<CampaignId, Stopwatch::time_point> next_look_;   // The ticker's alone.
  Ticker ticker_;
};

}  // namespace promptherd
