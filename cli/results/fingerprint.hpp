// What makes two runs the same campaign. Where and how it runs is no part of that.
#pragma once

#include <string>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd::cli {

// `submission` is the body of POST /campaigns, and `format` the one that was given for the prompts.
Json fingerprint_of(const Json& submission, const std::string& prompts_hash, const std::string& format = "");

// Phrases such as "the seed (0 then, 7 now)". Empty if the two are the same campaign.
std::vector<std::string> differences(const Json& then, const Json& now);

}  // namespace promptherd::cli
