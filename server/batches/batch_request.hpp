// From the request that creates a batch to the submission of its campaign.
#pragma once

#include <string>

#include "server/batches/batch.hpp"

namespace promptherd {

BatchRequest read_batch_request(const Json& body);

// All but the prompts. `model` is what the lines name, if anything.
Json submission_for(const Batch& batch, const std::string& model);

}  // namespace promptherd
