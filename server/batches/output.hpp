#pragma once

#include <atomic>
#include <string>

#include "server/batches/batch.hpp"
#include "server/export/source.hpp"

namespace promptherd {

// The inner object of OpenAI's errors. `field` may be empty.
Json openai_error(int status, const std::string& message, const std::string& field);

// Writes the output and error files of a batch whose campaign has ended into `folder`, and ends the batch. Does
// neither if `abandoned` is set meanwhile.
void finalize_batch(const Batch& batch, const ExportSource& source, const fs::path& folder,
                    const std::atomic<bool>& abandoned);

}  // namespace promptherd
