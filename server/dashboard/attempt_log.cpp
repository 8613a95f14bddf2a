#include "server/dashboard/attempt_log.hpp"

#include <algorithm>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include <fcntl.h>

#include "common/base/text.hpp"
#include "common/wire/job_log_lines.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t bytes_before = 256'000;
constexpr std::int64_t bytes_after = 32'000;
constexpr std::size_t lines_before = 60;
constexpr std::size_t lines_after = 5;
constexpr std::size_t other_notes_shown = 2;

// Takes "[...] " off the start of `text` if it begins with `start`, and returns what is between the brackets.
std::string_view take_tag(std::string_view& text, std::string_view start) {
  const std::size_t end = text.find("] ");
  if (!text.starts_with(start) || end == std::string_view::npos) return {};
  const std::string_view tag = text.substr(1, end - 1);
  text.remove_prefix(end + 2);
  return tag;
}

// "[TIME LEVEL: ][[GPU 0] ][[c3 c4] ]text"
struct JobLogLine {
  explicit JobLogLine(std::string_view line) : whole(line), text(line) {
    if (const std::size_t colon = text.substr(0, 36).find(": [");
        !text.starts_with('[') && colon != std::string_view::npos)
      text.remove_prefix(colon + 2);
    gpu = take_tag(text, "[GPU ");
    campaigns = take_tag(text, "[c");
    if (campaigns.find_first_not_of("c0123456789 ") != std::string_view::npos) campaigns = {};
  }

  bool names(CampaignId campaign) const { return is_listed(campaign_label(campaign), split(campaigns, ' ')); }
  bool is_foreign_to(CampaignId campaign) const { return !campaigns.empty() && !names(campaign); }
  bool is_note() const { return text.starts_with(wire::failure_note_start); }

  std::string_view whole;
  std::string_view text;
  std::string_view gpu;
  std::string_view campaigns;
};

using JobLogLines = std::vector<JobLogLine>;

JobLogLines lines_in(std::string_view text) {
  JobLogLines lines;
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find('\n'), text.size());
    lines.emplace_back(text.substr(0, end));
  }
  return lines;
}

std::optional<std::int64_t> offset_in(File& file, std::string_view wanted) {
  std::string window;
  std::int64_t start = 0;
  for (std::string piece = file.read(); !piece.empty(); piece = file.read()) {
    window += piece;
    if (const std::size_t at = window.find(wanted); at != std::string::npos)
      return start + static_cast<std::int64_t>(at);
    const std::size_t passed = window.size() - std::min(window.size(), wanted.size());
    window.erase(0, passed);
    start += static_cast<std::int64_t>(passed);
  }
  return std::nullopt;
}

// Starts with a whole line.
std::string text_around(File& file, std::int64_t offset) {
  const std::int64_t start = std::max<std::int64_t>(offset - bytes_before, 0);
  file.seek(start);
  std::string text = file.read(static_cast<std::size_t>(offset - start + bytes_after));
  if (start > 0) text.erase(0, text.find('\n') + 1);
  return text;
}

// Back from the note, to where the engine turned to this campaign or had nothing left to do after another failure.
JobLogLines lead_up(std::span<const JobLogLine> earlier, CampaignId campaign) {
  JobLogLines kept;
  std::size_t notes = 0;
  for (const JobLogLine& line : std::views::reverse(earlier)) {
    if (kept.size() == lines_before || line.is_foreign_to(campaign)) break;
    if (line.is_note() && !line.text.ends_with(wire::failure_note_among_others)) break;
    if (!line.is_note() || ++notes <= other_notes_shown) kept.push_back(line);
  }
  std::ranges::reverse(kept);
  return kept;
}

// An engine may reply first and explain afterwards. Lines that lead up to another failure are that one's.
std::span<const JobLogLine> aftermath(std::span<const JobLogLine> later, CampaignId campaign) {
  const auto end =
      std::ranges::find_if(later, [&](const JobLogLine& line) { return line.is_note() || !line.names(campaign); });
  if (end != later.end() && end->is_note() && end->names(campaign)) return {};
  return later.first(std::min(lines_after, static_cast<std::size_t>(end - later.begin())));
}

JobLogLines around_note(JobLogLines lines, const std::string& note, CampaignId campaign) {
  const auto is_the_note = [&](const JobLogLine& line) { return contains(line.whole, note); };
  auto found = std::ranges::find_if(lines, is_the_note);
  if (found == lines.end()) return {};
  std::erase_if(lines, [gpu = found->gpu](const JobLogLine& line) { return !line.gpu.empty() && line.gpu != gpu; });
  found = std::ranges::find_if(lines, is_the_note);
  JobLogLines kept = lead_up({lines.begin(), found}, campaign);
  kept.push_back(*found);
  for (const JobLogLine& line : aftermath({found + 1, lines.end()}, campaign)) kept.push_back(line);
  return kept;
}

// Lines that name no campaign stay, since a scheduler may say there why it has killed the job.
JobLogLines last_about(JobLogLines lines, CampaignId campaign) {
  std::erase_if(lines, [&](const JobLogLine& line) { return line.is_foreign_to(campaign); });
  const auto last = std::span(lines).last(std::min(lines.size(), lines_before));
  return {last.begin(), last.end()};
}

}  // namespace

std::optional<LoggedAttempt> find_attempt(Database& db, CampaignId campaign, std::int64_t index,
                                          std::optional<std::int64_t> place) {
  const auto attempts = db.collect(
      [&](const Rows& row) { return LoggedAttempt{campaign, index, row.integer("lease_id"), row.integer("job_id")}; },
      R"sql(SELECT a.lease_id, w.job_id FROM attempts a JOIN leases l ON l.id = a.lease_id JOIN workers w ON w.id = l.worker_id
            WHERE a.campaign_id = ?1 AND a.prompt_index = ?2 ORDER BY a.lease_id)sql",
      {campaign, index});
  const std::int64_t wanted = place.value_or(std::ssize(attempts) - 1);
  if (wanted < 0 || wanted >= std::ssize(attempts)) return std::nullopt;
  return attempts[static_cast<std::size_t>(wanted)];
}

LogExcerpt excerpt_of_log(const fs::path& log, const LoggedAttempt& attempt) {
  if (!fs::exists(log)) return {};
  File file(log, O_RDONLY);
  const std::string note = wire::failure_note(attempt.lease, attempt.index);
  const auto offset = offset_in(file, note);
  const std::string text = text_around(file, offset.value_or(file.size()));
  const JobLogLines lines =
      offset ? around_note(lines_in(text), note, attempt.campaign) : last_about(lines_in(text), attempt.campaign);
  return {join(names_of(lines, &JobLogLine::whole), "\n"), offset.has_value()};
}

}  // namespace promptherd
