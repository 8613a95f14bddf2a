// How the results of a campaign with `choices` are distributed.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/wire/ids.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Of the result `r`: its likeliest choice, and the probability of that. Both are NULL if it has no choices.
inline constexpr std::string_view likeliest_choice_sql =
    "(SELECT key FROM (SELECT key, value, key IS r.text AS is_text FROM json_each(r.extras, '$.choices')) "
    "ORDER BY value DESC, is_text DESC LIMIT 1)";
inline constexpr std::string_view confidence_sql = "(SELECT max(value) FROM json_each(r.extras, '$.choices'))";

// Counts results in the order of their arrival, from `cursor` on, until `patience` is spent:
// {choices: [{name, count, confidence_sum}], by_confidence, cursor, complete}. The tallies of successive calls add up,
// so a client follows a running campaign without a result being read twice.
Json tally_choices(Store& store, CampaignId campaign, std::int64_t cursor, Duration patience);

}  // namespace promptherd
