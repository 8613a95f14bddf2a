#include "cli/show/progress.hpp"

#include <algorithm>

#include "cli/show/output.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

std::string first_line(const std::string& text) { return one_line(text.substr(0, text.find('\n'))); }

std::string in_words(const Progress& progress) {
  return progress.remark.empty() ? progress.figures : progress.figures + "; " + first_line(progress.remark);
}

}  // namespace

std::string progress_bar(const Progress& progress, int width) {
  const std::string words = in_words(progress);
  const auto cells = static_cast<std::size_t>(std::clamp(width - 4 - static_cast<int>(words.size()), 10, 30));
  const auto filled = static_cast<std::size_t>(std::clamp(progress.fraction, 0.0, 1.0) * static_cast<double>(cells));
  return fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(cells - filled, '.'), words);
}

bool LinePacer::is_due(const Progress& progress, Duration now) {
  if (printed_) {
    const bool new_remark = !progress.remark.empty() && gist(progress.remark) != gist(printed_->remark);
    if (!new_remark && progress.fraction == printed_->fraction) return false;
    // The gap doubles after every few lines.
    if (now - printed_at_ < backoff(1 + lines_ / 4, new_remark ? 1s : 5s, 5min)) return false;
  }
  printed_ = progress;
  printed_at_ = now;
  ++lines_;
  return true;
}

ProgressDisplay::~ProgressDisplay() { show_passing_line({}); }

void ProgressDisplay::show(const Progress& progress) {
  const int width = terminal_width();
  if (width == 0 && !pacer_.is_due(progress, elapsed_since(start_))) return;

  // A remark of several lines, such as a log's tail, is printed whole, but only once.
  const bool spell_out = contains(trim(progress.remark), "\n") && !spelled_out_.contains(gist(progress.remark));
  if (spell_out) {
    spelled_out_.insert(gist(progress.remark));
    note("{}; {}", progress.figures, trim(progress.remark));
  }
  if (width > 0) {
    show_passing_line(progress_bar(progress, width));
  } else if (!spell_out) {
    note_line(in_words(progress));
  }
}

}  // namespace promptherd::cli
