#include "worker/runners/process/engine_usage.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/system/process.hpp"

namespace promptherd::worker {
namespace {

constexpr std::size_t max_processes = 1024;
constexpr std::size_t max_written_files = 256;

struct TreeUsage {
  std::int64_t ticks = 0;
  std::int64_t resident_kib = 0;
  std::int64_t highest_kib = 0;  // That any one process has had.
};

std::int64_t kib_in(const std::string& status, std::string_view key) {
  const std::size_t at = status.find(key);
  if (at == std::string::npos) return 0;
  const std::size_t start = at + key.size();
  return parse_integer(trim(std::string_view(status).substr(start, status.find("kB", start) - start))).value_or(0);
}

// Adds the process with the children that it has reaped, and lists its living ones.
void add_process(std::int64_t pid, TreeUsage& tree, std::vector<std::int64_t>& children) try {
  const fs::path folder = fmt::format("/proc/{}", pid);
  const std::vector<std::string> fields = process_status(pid);
  for (const std::size_t field : {11U, 12U, 13U, 14U}) tree.ticks += parse_integer(fields.at(field)).value_or(0);
  const std::string status = read_file(folder / "status");
  tree.resident_kib += kib_in(status, "\nVmRSS:");
  tree.highest_kib = std::max(tree.highest_kib, kib_in(status, "\nVmHWM:"));
  for (const auto& thread : fs::directory_iterator(folder / "task")) {
    for (const std::string& child : split(read_file(thread.path() / "children"), ' ')) {
      if (const auto id = parse_integer(child)) children.push_back(*id);
    }
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has ended, and its parent will have its time.
}

// Parents go first, so that a child which ends meanwhile may be missed but is never counted twice.
std::vector<std::int64_t> walk_tree(pid_t root, TreeUsage& tree) {
  std::vector<std::int64_t> processes = {root};
  for (std::size_t i = 0; i < std::min(processes.size(), max_processes); ++i)
    add_process(processes[i], tree, processes);
  return processes;
}

// The kernel shows how a file was opened in the mode of its link.
void add_written_files(std::int64_t pid, std::set<std::string>& files) try {
  for (const fs::path& link : entries_of(fmt::format("/proc/{}/fd", pid))) {
    std::error_code closed;
    const fs::perms access =
        fs::symlink_status(link, closed).permissions() & (fs::perms::owner_read | fs::perms::owner_write);
    if (access == fs::perms::owner_write && fs::is_regular_file(link, closed) && files.size() < max_written_files)
      files.insert(fs::read_symlink(link, closed));
  }
} catch (const fs::filesystem_error&) {  // NOLINT(bugprone-empty-catch): it has ended.
}

double seconds_of(timeval time) { return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6; }

}  // namespace

void EngineUsage::watch(pid_t reaper) {
  const std::scoped_lock lock(mutex_);
  reaper_ = reaper;
}

void EngineUsage::retire() {
  const std::scoped_lock lock(mutex_);
  siginfo_t info{};
  rusage usage{};
  // Only the system call itself has the fifth argument.
  if (syscall(SYS_waitid, P_PID, std::exchange(reaper_, 0), &info, WEXITED | WNOHANG | WNOWAIT, &usage) == 0) {
    seconds_ = std::max(seconds_, seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
    peak_bytes_ = std::max<std::int64_t>(peak_bytes_, usage.ru_maxrss * 1024);
    measured_ |= info.si_pid != 0;
  }
  earlier_seconds_ += std::exchange(seconds_, 0);
}

void EngineUsage::measure() {
  const std::scoped_lock lock(mutex_);
  if (reaper_ == 0) return;
  TreeUsage tree;
  if (walk_tree(reaper_, tree).size() == 1) return;  // Some kernels do not list children.
  measured_ = true;
  seconds_ = std::max(seconds_, static_cast<double>(tree.ticks) / static_cast<double>(sysconf(_SC_CLK_TCK)));
  peak_bytes_ = std::max({peak_bytes_, tree.resident_kib * 1024, tree.highest_kib * 1024});
}

void EngineUsage::fill(wire::Usage& usage) {
  const std::scoped_lock lock(mutex_);
  usage.engine_measured = measured_;
  usage.engine_cpu_seconds = earlier_seconds_ + seconds_;
  usage.engine_peak_bytes = peak_bytes_;
}

std::vector<std::string> EngineUsage::written_files() {
  const std::scoped_lock lock(mutex_);
  if (reaper_ == 0) return {};
  TreeUsage unused;
  std::set<std::string> files;
  for (const std::int64_t pid : walk_tree(reaper_, unused)) add_written_files(pid, files);
  return {files.begin(), files.end()};
}

}  // namespace promptherd::worker
