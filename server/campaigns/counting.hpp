// The one way in which a prompt changes its state, so that the counts of its chunk and its campaign follow.
#pragma once

#include <array>
#include <map>

#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd {

enum class PromptState { pending, running, done, failed, cancelled };

struct Transition {
  PromptState from;
  PromptState to;
};

// Moves the prompts that are in the state `from` and meet the SQL `condition`, and returns their number. They lose
// their lease. `changes` sets more columns, as in ", error = NULL".
std::int64_t move_prompts(Database& db, Transition transition, std::string_view changes, std::string_view condition,
                          SqlValues values);

// Prompts start and succeed in crowds. Those two steps change the rows themselves, and count many at once with this.
class Tally {
 public:
  void add(CampaignId campaign, std::int64_t chunk, Transition transition, std::int64_t count = 1);

  // The tables' checks refuse a count below zero, and a chunk whose counts do not add up to its size.
  void apply(Database& db);
  void apply_to_chunks(Database& db);  // The first half of that.

 private:
  using Changes = std::array<std::int64_t, 5>;  // By state.
  std::map<std::pair<CampaignId, std::int64_t>, Changes> chunks_;
  std::map<CampaignId, Changes> campaigns_;
};

}  // namespace promptherd
