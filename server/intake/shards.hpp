// Several files that are read as one table.
#pragma once

#include <functional>

#include "server/intake/prompt_file.hpp"

namespace promptherd {

using ShardReader = std::function<void(const PromptFile& shard, const RecordSink& sink)>;

// Has `read_shard` read each part of `file` into `reading`, whose name and place are then that shard's. Refuses a shard
// whose columns, or their declared types, differ from the first one's.
void read_shards(const PromptFile& file, Reading& reading, const ShardReader& read_shard, const RecordSink& sink);

}  // namespace promptherd
