#include "cli/campaigns/failures.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include <fmt/ranges.h>

#include "cli/show/output.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

constexpr std::size_t groups_shown = 5;
constexpr std::size_t indices_shown = 5;

struct Group {
  std::string error;  // The first prompt's.
  std::vector<std::int64_t> indices;
};

std::string describe(const Group& group) {
  const std::span shown(group.indices.data(), std::min(group.indices.size(), indices_shown));
  return fmt::format("  {} ({} {}{}):\n{}", count_of(std::ssize(group.indices), "prompt"),
                     shown.size() == 1 ? "index" : "indices", fmt::join(shown, ", "),
                     shown.size() < group.indices.size() ? ", ..." : "", indent(shorten(group.error, 1500), "    "));
}

}  // namespace

std::string summarise_failures(const Json& failed, std::int64_t total) {
  std::vector<Group> groups;
  std::map<std::string, std::size_t> places;
  for (const Json& result : failed) {
    const std::string error = text_of(result, "error");
    const auto [place, is_new] = places.emplace(gist(error), groups.size());
    if (is_new) groups.push_back({.error = error, .indices = {}});
    groups[place->second].indices.push_back(result.at("index").get<std::int64_t>());
  }
  std::ranges::stable_sort(groups, std::greater{}, [](const Group& group) { return group.indices.size(); });
  groups.resize(std::min(groups.size(), groups_shown));

  std::vector<std::string> lines;
  for (const Group& group : groups) {
    lines.push_back(describe(group));
    total -= std::ssize(group.indices);
  }
  if (total > 0) lines.push_back(fmt::format("  and {} more.", total));
  return join(lines, "\n");
}

std::string describe_failures(Connection& connection, const Campaign& campaign) {
  if (campaign.failed == 0) return {};
  return summarise_failures(get_items(connection, campaign.route("/prompts"), {{"state", "failed"}}, 1000),
                            campaign.failed);
}

void note_losses(const Connection& connection, const Campaign& campaign) {
  if (campaign.lost == 0) return;
  const Json& lost = campaign.json.at("lost_results");
  note("{} lost, as the stored files are missing or were altered: {}{}. {} computes them again.",
       campaign.lost == 1 ? "1 result is" : fmt::format("{} results are", campaign.lost), text_of(lost, "files"),
       campaign.lost > std::ssize(lost.at("files")) ? " and more" : "", connection.hint("retry " + campaign.id));
}

std::string describe_refusals(const Connection& connection, const Campaign& campaign) {
  if (const std::string source = text_of(campaign.json, "from"); !source.empty())
    return fmt::format(
        "Some prompts failed because their input failed in the source campaign. They run once it succeeds; {} retries "
        "it.",
        connection.hint("retry " + source));
  return fmt::format(
      "Lines that were refused at submission cannot be retried: {}. Fix them, and add them under new ids with {}.",
      count_of(campaign.refused, "prompt"), connection.hint("submit FILE --append " + campaign.id));
}

std::string retry_advice(const Connection& connection, const Campaign& campaign) {
  return campaign.retriable() > 0 ? connection.hint("retry " + campaign.id) + " tries the rest again."
                                  : describe_refusals(connection, campaign);
}

}  // namespace promptherd::cli
