// Campaigns whose prompts are made of another's results, as those come.
#pragma once

#include "common/system/change_signal.hpp"
#include "common/wire/home.hpp"
#include "server/campaigns/awaited.hpp"
#include "server/intake/given_prompts.hpp"
#include "server/store/store.hpp"
#include "server/submission/file_digests.hpp"

namespace promptherd {

// Any thread but the event loop's may call.
class Chains {
 public:
  Chains(Home home, Store& store, ChangeSignal& changes) : home_(std::move(home)), store_(store), changes_(changes) {}

  // For a submission's key "from", which is an id or a name. If that campaign has been updated, its successor counts.
  // Empty without the key.
  std::optional<EarlierResults> source_in(const Json& fields, bool passes_files) const;

  // Makes the prompts whose sources have got a result, and fails or revives those whose sources have.
  void catch_up();

  // The submission that updates a chained campaign whose source has been updated.
  Json update_for(CampaignId id) const;

  // Throws `conflict` if what the campaign's prompts were made of has changed: its source, or an attached file.
  void expect_same_input(CampaignId id, FileDigests& digests, const std::function<void()>& check_wanted) const;

 private:
  void feed(const Chain& chain, bool is_source_at_work);

  Home home_;
  Store& store_;
  ChangeSignal& changes_;
  std::mutex mutex_;
  std::map<CampaignId, std::string> seen_;  // How each one's source stood at the last pass.
};

}  // namespace promptherd
