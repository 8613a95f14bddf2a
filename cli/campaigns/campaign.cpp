#include "cli/campaigns/campaign.hpp"

#include <algorithm>

#include "cli/link/api.hpp"
#include "cli/show/output.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

std::string format_rate(double per_second) {
  const auto rounded = [](double rate) { return fmt::format("{:.{}f}", rate, rate < 10 ? 1 : 0); };
  if (per_second >= 0.5) return rounded(per_second) + "/s";
  return per_second * 60 >= 0.5 ? rounded(per_second * 60) + "/min" : rounded(per_second * 3600) + "/h";
}

}  // namespace

Campaign::Campaign(Json reply)
    : json(std::move(reply)),
      id(text_of(json, "id")),
      state(text_of(json, "state")),
      waiting(text_of(json, "waiting")) {
  const Json& counts = json.at("counts");
  counts.at("total").get_to(total);
  counts.at("pending").get_to(pending);
  counts.at("running").get_to(running);
  counts.at("done").get_to(done);
  counts.at("failed").get_to(failed);
  counts.at("cancelled").get_to(cancelled);
  refused = json.value("refused", refused);
  lost = json.value(Json::json_pointer("/lost_results/count"), lost);
}

std::string Campaign::title() const { return fmt::format("{} ({})", id, shorten(one_line(text_of(json, "name")), 60)); }

std::string Campaign::tally() const {
  std::string text = fmt::format("{}/{} done", done, total);
  if (failed > 0) text += fmt::format(", {} failed", failed);
  if (cancelled > 0) text += fmt::format(", {} cancelled", cancelled);
  return text;
}

std::string Campaign::headline() const {
  const std::string standing = state == "failed" ? "has ended" : "is " + state;
  return fmt::format("Campaign {} {}: {}.", title(), standing, tally());
}

std::string Campaign::pace() const {
  const Json* rate = find_member(json, "rate");
  if (rate == nullptr || state != "active") return {};
  std::string text = format_rate(rate->get<double>());
  if (const Json* left = find_member(json, "seconds_left")) {
    text += fmt::format(", {} left", format_duration(std::chrono::seconds(left->get<std::int64_t>())));
  }
  return text;
}

Progress Campaign::progress() const {
  Progress progress{
      .fraction = static_cast<double>(total - unfinished()) / static_cast<double>(std::max<std::int64_t>(total, 1)),
      .figures = pace().empty() ? tally() : tally() + ", " + pace(),
      .remark = waiting};
  if (state == "paused") progress.remark = "paused";
  if (state == "blocked") progress.remark = "blocked: " + waiting;
  return progress;
}

}  // namespace promptherd::cli
