#include "server/dashboard/throughput.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "server/dashboard/slices.hpp"

namespace promptherd {
namespace {

// Round, so that the bars keep their places as the campaign goes on.
std::int64_t step_for(std::int64_t seconds) {
  constexpr std::int64_t max_steps = 120;
  std::int64_t step = 1;
  for (const std::int64_t longer : {2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21'600, 43'200, 86'400}) {
    if (seconds / step + 2 > max_steps) step = longer;
  }
  while (seconds / step + 2 > max_steps) step *= 2;
  return step;
}

}  // namespace

Json throughput(Store& store, CampaignId campaign, TimePoint until) {
  std::optional<std::int64_t> first;
  std::int64_t last = std::chrono::floor<std::chrono::seconds>(until).time_since_epoch().count();
  store.read([&](Database& db) {
    first = db.integer("SELECT min(second) FROM throughput WHERE campaign_id = ?1", {campaign});
    last =
        std::max(last, db.integer("SELECT max(second) FROM throughput WHERE campaign_id = ?1", {campaign}).value_or(0));
  });
  Json series = {{"start", nullptr}, {"step_seconds", 1}, {"done", Json::array()}, {"failed", Json::array()}};
  if (!first) return series;

  const std::int64_t step = step_for(last - *first);
  std::int64_t from = *first - *first % step;
  series["start"] = format_time(TimePoint(std::chrono::seconds(from)));
  series["step_seconds"] = step;
  read_in_slices(store, [&](Database& db) {
    Rows sums = db.query(R"sql(
      SELECT total(done) AS done, total(failed) AS failed FROM throughput
      WHERE campaign_id = ?1 AND second >= ?2 AND second < ?3)sql",
                         {campaign, from, from + step});
    sums.next();
    for (const char* column : {"done", "failed"}) series[column].push_back(sums.integer(column));
    return (from += step) <= last;
  });
  return series;
}

}  // namespace promptherd
