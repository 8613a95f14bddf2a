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
      waiting(text_of(json, "waiting")),
      pause_reason(text_of(json, "pause_reason")) {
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

std::int64_t Campaign::computed() const {
  const Json* updated = find_member(json, "updated");
  return updated == nullptr
             ? done
             : std::max<std::int64_t>(done - updated->value("kept", 0) + updated->value("unfinished", 0), 0);
}

std::string Campaign::title() const { return fmt::format("{} ({})", id, shorten(one_line(text_of(json, "name")), 60)); }

std::string Campaign::tally() const {
  std::string text = fmt::format("{}/{} done", done, total);
  if (failed > 0) text += fmt::format(", {} failed", failed);
  if (cancelled > 0) text += fmt::format(", {} cancelled", cancelled);
  std::vector<std::string> flags;
  for (const Json counts = json.value("flags", Json::object()); const auto& [name, count] : counts.items()) {
    if (count > 0) flags.push_back(fmt::format("{} {}", dump_json(count), name));
  }
  return flags.empty() ? text : fmt::format("{}; flagged: {}", text, fmt::join(flags, ", "));
}

std::string Campaign::explain_flags() const {
  static const std::map<std::string, std::string> meanings = {
      {"cut",
       "the answer reached max_tokens or the end of the context. With a higher max_tokens, `run --update` computes "
       "only these again"},
      {"loop", "the answer kept repeating itself, and was stopped. A temperature or a repetition_penalty may help"},
      {"empty", "the answer is blank"},
      {"off_schema", "the answer is not the JSON that was asked for"},
      {"input_cut", "the model did not read all of the prompt"}};
  std::vector<std::string> lines;
  for (const Json counts = json.value("flags", Json::object()); const auto& [name, count] : counts.items()) {
    if (count > 0 && meanings.contains(name))
      lines.push_back(fmt::format("{} {} the flag {}: {}.", count_of(count, "result"), count == 1 ? "has" : "have",
                                  name, meanings.at(name)));
  }
  return join(lines, "\n");
}

std::string Campaign::changes() const {
  const Json* updated = find_member(json, "updated");
  if (updated == nullptr) return "";
  const auto describe = [&](const char* key) { return fmt::format("{} {}", text_of(*updated, key), key); };
  return join(names_of(std::array{"kept", "changed", "new", "gone"}, describe), ", ");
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
  const bool needs_no_reason = pause_reason.empty() && text_of(json, "block_reason").empty();
  if (state == "paused") progress.remark = needs_no_reason ? "paused" : "paused: " + waiting;
  if (state == "blocked") progress.remark = "blocked: " + waiting;
  return progress;
}

}  // namespace promptherd::cli
