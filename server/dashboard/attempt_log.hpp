// The part of a job's log that has to do with one attempt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/files.hpp"
#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd {

struct LoggedAttempt {
  CampaignId campaign = 0;
  std::int64_t index = 0;
  LeaseId lease = 0;
  JobId job = 0;
};

// `place` counts the prompt's attempts from 0. Without one it is the last.
std::optional<LoggedAttempt> find_attempt(Database& db, CampaignId campaign, std::int64_t index,
                                          std::optional<std::int64_t> place);

struct LogExcerpt {
  std::string text;  // Empty if the log is gone.

  // Whether the log notes the attempt's failure, which it does not for a worker that was lost. If not, the text is
  // the last that it has about the campaign.
  bool is_exact = false;
};

// Lines of other campaigns and of other GPUs are left out.
LogExcerpt excerpt_of_log(const fs::path& log, const LoggedAttempt& attempt);

}  // namespace promptherd
