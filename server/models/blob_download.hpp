#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "server/models/hub_api.hpp"

namespace promptherd::hub {

// Fetches a file to `blob`, where it appears whole, checked and durable, or not at all. The caller holds the blob's
// lock. An interrupted download leaves its bytes beside the blob, and the next one goes on from them.
// `on_bytes` is told how much of the file is there.
void download_blob(HubApi& api, const std::string& commit, const RemoteFile& file, const fs::path& blob,
                   const Cancellation& cancellation, const std::function<void(std::int64_t)>& on_bytes);

}  // namespace promptherd::hub
