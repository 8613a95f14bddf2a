#include "common/base/denial.hpp"

#include <cerrno>
#include <mutex>
#include <system_error>

#include <sys/vfs.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

struct Dependence {
  std::mutex mutex;
  std::string folder;  // With a final slash.
  std::string more_advice;
};

Dependence& dependence() {
  static Dependence of_process;
  return of_process;
}

// OpenAFS says EACCES, as for any stranger. The kernel's own AFS and NFS clients may name the key.
bool is_denial(int code) { return code == EACCES || code == EKEYEXPIRED || code == EKEYREJECTED || code == ENOKEY; }

}  // namespace

bool is_on_afs(const fs::path& path) {
  constexpr long open_afs = 0x5346414F;
  constexpr long kernel_afs = 0x6B414653;
  std::error_code no_folder;
  for (fs::path place = fs::absolute(path, no_folder); place.has_relative_path(); place = place.parent_path()) {
    struct statfs status{};
    if (statfs(place.c_str(), &status) == 0) return status.f_type == open_afs || status.f_type == kernel_afs;
  }
  return false;
}

void depend_on_folder(const fs::path& folder, const std::string& more_advice) {
  const std::scoped_lock lock(dependence().mutex);
  dependence().folder = folder / "";
  dependence().more_advice = more_advice.empty() ? "" : " " + more_advice;
}

bool is_outage(const fs::path& path, int code) {
  const std::scoped_lock lock(dependence().mutex);
  return is_denial(code) && !dependence().folder.empty() && (path / "").native().starts_with(dependence().folder);
}

std::string advice_on_denial(const fs::path& path, int code) {
  if (!is_denial(code)) return "";
  const bool is_afs = is_on_afs(path);
  const std::string advice = is_afs ? " If your AFS token has expired, run `kinit` and `aklog`."
                                    : " Check its owner and mode. If it is on AFS or needs Kerberos and your token has "
                                      "expired, run `kinit`, and for AFS `aklog`.";
  if (!is_outage(path, code)) return is_afs || code != EACCES ? advice : "";
  const std::scoped_lock lock(dependence().mutex);
  return advice + dependence().more_advice;
}

std::string outage_at(const fs::path& path) {
  const int code = access(path.c_str(), R_OK | W_OK) == 0 ? 0 : errno;
  if (!is_outage(path, code)) return "";
  return fmt::format("cannot use {}: {}.{}", path.string(), std::generic_category().message(code),
                     advice_on_denial(path, code));
}

void expect_no_outage(const fs::path& path) {
  if (const std::string outage = outage_at(path); !outage.empty()) fail(ErrorKind::storage, "{}", outage);
}

}  // namespace promptherd
