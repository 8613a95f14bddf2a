// Access that comes and goes. On AFS and Kerberized NFS it ends with the user's token, after about a day, and returns
// when that is renewed. Any thread may call.
#pragma once

#include <string>

#include "common/base/files.hpp"

namespace promptherd {

// By the nearest folder above that can still be asked.
bool is_on_afs(const fs::path& path);

// From now on, being denied access in this folder is an outage of storage, and says nothing about a request or a file.
// `more_advice` follows the advice to renew the token. A process depends on one folder at most.
void depend_on_folder(const fs::path& folder, const std::string& more_advice = "");

// Whether that errno for that path is such an outage.
bool is_outage(const fs::path& path, int code);

// Sentences to follow the report of that errno, each after a space. Empty unless a token may be the cause.
std::string advice_on_denial(const fs::path& path, int code);

// The report of such an outage, if the path meets one now, or else empty. It opens nothing, and so drops no lock.
std::string outage_at(const fs::path& path);

// Throws that report, as an Error of kind storage.
void expect_no_outage(const fs::path& path);

}  // namespace promptherd
