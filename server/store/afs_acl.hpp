// AFS ignores the modes of files. Each folder has an access control list instead, which a new one takes from its
// parent.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"

namespace promptherd {

struct AfsAccess {
  std::string owner;                // The user's name in AFS.
  std::vector<std::string> others;  // "NAME RIGHTS" for each other user or group that may read or change files.
};

// Reads what `fs listacl` prints for one folder. Empty if that is no list. The cell's administrators are trusted, as
// root is, and the right to list names is harmless.
std::optional<AfsAccess> read_afs_acl(std::string_view listing, const std::string& account);

// Refuses a home on AFS unless its list, and those of the folders in it, keep other users out.
void expect_closed_on_afs(const fs::path& home);

}  // namespace promptherd
