// The one way in for prompts, for the API and for batches.
#pragma once

#include "common/system/ticker.hpp"
#include "server/fleet/fleet.hpp"
#include "server/store/result_files.hpp"
#include "server/submission/admissions.hpp"
#include "server/submission/chains.hpp"
#include "server/submission/downloads.hpp"
#include "server/submission/stored.hpp"
#include "server/submission/version_watch.hpp"

namespace promptherd {

struct Submission;

// A submission on its way to becoming a campaign. Dropping this gives it up, unless it has been stored by then.
struct PendingSubmission {
  bool is_over() const { return !download || download->is_over(); }

  std::shared_ptr<Submission> submission;
  std::shared_ptr<Download> download{};  // Null unless it has a model.
};

// Any thread but the event loop's may call.
class Submissions {
 public:
  // Runs every so often while prompts are read and stored, and throws if nobody wants them any more.
  using CheckWanted = std::function<void()>;

  // Those that an earlier server stored go on once the fleet is awake.
  Submissions(Home home, Store& store, ConfigFile& config, Fleet& fleet, ChangeSignal& changes);

  // `body` is that of POST /campaigns. One that must wait for a download is stored, and then outlasts its submitter
  // and this server. A repeat with the same `key` joins it, or replaces it if the body differs.
  PendingSubmission submit(const std::string& body, const std::string& key, const CheckWanted& check_wanted);

  // The reply to POST /previews, after all the checks of submit() that need no weights and that `fields` allow.
  // `fields` have passed check_fields.
  Json preview(Json fields, const CheckWanted& check_wanted);

  // Of one that is over. Throws what it failed with, and then no longer lists it.
  Admitted outcome_of(const PendingSubmission& pending);

  // `before_storing` runs once the prompts are found sound.
  Admitted append(CampaignId id, const std::string& body, const std::string& key, const CheckWanted& check_wanted,
                  const std::function<void()>& before_storing);

  // Removes a stored one, and stops its download. Returns whether there was one.
  bool withdraw(SubmissionId id);

  Page list(PageRange range);
  bool has_work();
  Downloads& downloads() { return downloads_; }
  VersionWatch& versions() { return versions_; }
  Chains& chains() { return chains_; }

 private:
  std::shared_ptr<Submission> read(Json fields);
  Json foresee_update(Submission& submission, const Campaign& earlier, const CheckedPrompts& prompts,
                      const CheckWanted& check_wanted);
  void follow_sources();
  PendingSubmission start(const std::string& body, const RequestMark& mark, SubmissionId stored,
                          const CheckWanted& check_wanted);
  void fetch_and_admit(const PendingSubmission& pending, const PullHooks& hooks);
  void admit(Submission& submission, const CheckWanted& check_wanted);
  void resume_stored();

  Home home_;
  Store& store_;
  ConfigFile& config_;
  Fleet& fleet_;
  ResultFiles result_files_;
  VersionWatch versions_;
  Chains chains_;
  std::map<CampaignId, PendingSubmission> following_;  // The updates of chained campaigns. The ticker's alone.
  Admissions admissions_;
  std::mutex mutex_;
  std::map<SubmissionId, PendingSubmission> under_way_;  // Of the stored ones.
  std::vector<SubmissionId> to_resume_;
  Downloads downloads_;
  Ticker ticker_;
  Ticker chain_ticker_;
};

// Sets the budget and starts the pilot that a request's checked `fields` ask for.
void set_limits(Database& db, CampaignId id, const Json& fields);

// After a person has given the campaign work: its pools get a fresh chance, and the fleet and idle workers hear of it.
void announce_work(Store& store, Fleet& fleet, CampaignId id);

}  // namespace promptherd
