// The results of one line of a batch, as its endpoint would have answered.
#pragma once

#include <span>
#include <string>

#include "common/base/json.hpp"

namespace promptherd {

struct BodyHeading {
  std::string tag;  // For its ids.
  std::string model;
  std::int64_t created = 0;
  Json usage;  // {prompt_tokens, completion_tokens, total_tokens}, or null.
};

// For every endpoint but that of images. Refuses a result that lacks what the endpoint must give.
Json body_for(const std::string& endpoint, std::span<const Json> results, const BodyHeading& heading);

// As the Responses API and a batch have it.
Json responses_usage(std::int64_t input_tokens, std::int64_t output_tokens);

}  // namespace promptherd
