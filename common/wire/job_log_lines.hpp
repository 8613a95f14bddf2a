// What a worker writes into its job's log so that the server can find the lines of one campaign or attempt there.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/wire/ids.hpp"

namespace promptherd::wire {

// Goes before each line of an engine, as "[c3] ". Campaigns that have prompts in it at once share it: "[c3 c4] ".
inline std::string campaigns_tag(const std::set<CampaignId>& campaigns) {
  return fmt::format("[{}] ", join(names_of(campaigns, campaign_label), " "));
}

inline constexpr std::string_view failure_note_start = "promptherd: prompt ";

// Follows the tag when an attempt has failed. It leaves the error out, since that may quote the prompt.
inline std::string failure_note(LeaseId lease, std::int64_t index) {
  return fmt::format("{}{} has failed (lease {})", failure_note_start, index, lease);
}

// Ends a note if the lines before it may be about other prompts too.
inline constexpr std::string_view failure_note_among_others = ", with others in flight";

}  // namespace promptherd::wire
