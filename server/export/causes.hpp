// Why prompts of a campaign have no result, or once had none: its failed attempts and refused lines, grouped by cause.
#pragma once

#include <string>
#include <string_view>

#include "common/wire/ids.hpp"
#include "server/store/page.hpp"

namespace promptherd {

// What errors of one cause have in common: the first line, without the numbers and quoted phrases that differ from
// prompt to prompt. An exit code, a signal or a status stays, since it tells causes apart.
std::string pattern_of_error(std::string_view error);

// Those that prompts have failed for come first, then those that still wait for another try, then those that were
// overcome. It reads every failed attempt.
Page list_failures(Database& db, CampaignId id, PageRange range);

// In input order, each with its own error. `cause` is the id of an item of list_failures.
Page list_prompts_of_cause(Database& db, CampaignId id, const std::string& cause, PageRange range);

}  // namespace promptherd
