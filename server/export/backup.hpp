#pragma once

#include <cstdint>

#include "common/wire/home.hpp"
#include "server/store/store.hpp"

namespace promptherd {

struct BackupSize {
  std::int64_t campaigns = 0;
  std::int64_t files = 0;
  std::vector<std::string> lost_files{};  // As CAMPAIGN/NAME.
};

// Makes `folder` a home with one moment's state of this process's own `home`, while work goes on there. The folder is
// absolute and absent or empty, and it appears whole or not at all.
BackupSize make_backup(const Home& home, Store& store, const fs::path& folder);

}  // namespace promptherd
