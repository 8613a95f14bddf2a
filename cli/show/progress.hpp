#pragma once

#include <optional>
#include <set>
#include <string>

#include "common/base/clock.hpp"

namespace promptherd::cli {

struct Progress {
  double fraction = 0;
  std::string figures;   // As in "63/200 done, 1.9/s, 1m 12s left".
  std::string remark{};  // Why nothing moves. It may span lines.

  bool operator==(const Progress&) const = default;
};

// The bar, the figures and the remark's first line. The bar gives way where `width` is scarce.
std::string progress_bar(const Progress& progress, int width);

// Keeps a log file readable: a line only for news, and more rarely as time goes on.
class LinePacer {
 public:
  // `now` counts from any fixed moment. A true answer counts as a line printed.
  bool is_due(const Progress& progress, Duration now);

 private:
  std::optional<Progress> printed_;
  Duration printed_at_{};
  int lines_ = 0;
};

// Shows progress on standard error: a bar on a terminal, which goes with this object, and plain lines elsewhere.
class ProgressDisplay {
 public:
  ProgressDisplay() = default;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(const Progress& progress);

 private:
  Stopwatch::time_point start_ = Stopwatch::now();
  LinePacer pacer_;
  std::set<std::string> spelled_out_;
};

}  // namespace promptherd::cli
