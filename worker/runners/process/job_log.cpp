#include "worker/runners/process/job_log.hpp"

#include <cstdio>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "common/base/text.hpp"

namespace promptherd::worker {

std::string LogAllowance::admit(std::string line, Duration now) {
  // By the minute, so that lines come in runs that can be read.
  const std::int64_t allowed =
      first_bytes + std::chrono::floor<std::chrono::minutes>(now).count() * bytes_per_hour / 60;
  if (written_ >= allowed) {
    ++left_out_;
    if (std::exchange(has_warned_, true)) return "";
    return fmt::format("promptherd: the engine has printed {}. From here on, the log takes {} an hour.\n",
                       format_bytes(first_bytes), format_bytes(bytes_per_hour));
  }
  if (left_out_ > 0)
    line = fmt::format("promptherd left out {}.\n{}", count_of(std::exchange(left_out_, 0), "line"), line);
  written_ += std::ssize(line);
  return line;
}

void copy_to_job_log(std::string line) {
  static std::mutex mutex;
  static LogAllowance allowance;
  static const auto start = Stopwatch::now();
  const std::scoped_lock lock(mutex);
  const std::string text = allowance.admit(std::move(line), elapsed_since(start));
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

}  // namespace promptherd::worker
