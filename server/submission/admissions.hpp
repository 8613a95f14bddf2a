#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "server/campaigns/submission.hpp"
#include "server/store/result_files.hpp"
#include "server/store/store.hpp"

namespace promptherd {

class CheckedPrompts;
class Update;

struct Admitted {
  CampaignId campaign = 0;
  bool is_new = false;                 // False if the same request was carried out before.
  std::vector<std::string> notices{};  // For its submitter, who is told once.
};

// Stores checked prompts in many short transactions, so that other writes go on. They appear all at once or not at
// all. Any thread but the event loop's may call.
class Admissions {
 public:
  // `check` runs between transactions, and may throw to give up.
  struct Terms {
    const ResultFiles& files;
    RequestMark mark;
    std::int64_t workers = 1;  // How many may work on the prompts at once.
    std::function<void()> check = [] {};
    Json source{};             // Where the prompts came from.
    Update* update = nullptr;  // If a new campaign is the successor of another.
  };

  // `also` runs in the transaction in which the campaign appears.
  Admitted create(Store& store, const CampaignSpec& settled, const CheckedPrompts& prompts, const Terms& terms,
                  const std::function<void(Database&, CampaignId)>& also = {});

  Admitted append(Store& store, CampaignId id, const CheckedPrompts& prompts, const Terms& terms);

 private:
  // Appends to one campaign take turns, and so do repeats of one request.
  Admitted in_turn(const std::string& name, const std::function<Admitted()>& action);

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<std::string> busy_;
};

}  // namespace promptherd
