#include "server/metrics/series.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace promptherd {
namespace {

void count_points(Database& db, std::int64_t meter, std::int64_t points) {
  db.run("UPDATE gpu_point_count SET points = points + ?2 - (SELECT points FROM meters WHERE id = ?1)",
         {meter, points});
  db.run("UPDATE meters SET points = ?2 WHERE id = ?1", {meter, points});
}

void insert(Database& db, std::int64_t meter, const Point& point) {
  Json gauges = Json::array();
  for (const auto& value : point.gauges) gauges.push_back(value ? Json(std::round(*value * 100) / 100) : Json());
  db.run("INSERT OR REPLACE INTO gpu_points (meter_id, time, samples, gauges) VALUES (?1, ?2, ?3, ?4)",
         {meter, point.time, point.samples, dump_json(gauges)});
}

Point merge(const Point& first, const Point& second) {
  Point merged{.samples = first.samples + second.samples};
  merged.time = first.time + (second.time - first.time) * second.samples / merged.samples;
  const double weight = static_cast<double>(second.samples) / static_cast<double>(merged.samples);
  std::ranges::transform(first.gauges, second.gauges, merged.gauges.begin(), [&](const auto& a, const auto& b) {
    if (a && b) return std::optional(*a + (*b - *a) * weight);
    return a ? a : b;
  });
  return merged;
}

// Each step merges the pair that is finest for its age, so the spacing comes to grow with the age.
void thin(Database& db, std::int64_t meter, std::int64_t keep, TimePoint now) {
  std::vector<Point> points = keep > 0 ? load_series(db, meter) : std::vector<Point>();
  const auto coarseness = [&](std::size_t i) {
    return static_cast<double>(points[i].samples + points[i + 1].samples) /
           in_seconds(abs(now - points[i].time) + 1min);
  };
  while (std::ssize(points) > keep) {
    std::size_t finest = 0;
    for (std::size_t i = 1; i + 1 < points.size(); ++i) finest = coarseness(i) < coarseness(finest) ? i : finest;
    points[finest] = merge(points[finest], points[finest + 1]);
    points.erase(points.begin() + static_cast<std::ptrdiff_t>(finest) + 1);
  }
  db.run("DELETE FROM gpu_points WHERE meter_id = ?1", {meter});
  for (const Point& point : points) insert(db, meter, point);
  count_points(db, meter, std::ssize(points));
}

// The oldest series become coarse, and when those have half of the room, the oldest of them go.
void make_room(Database& db, const SeriesLimits& limits, TimePoint now) {
  std::int64_t excess = db.integer("SELECT points FROM gpu_point_count").value_or(0) - limits.in_all;
  if (excess <= 0) return;
  excess += limits.in_all / 500;  // Adding up the coarse series is too dear for every call.
  std::int64_t coarse =
      db.integer("SELECT sum(points) FROM meters WHERE points > 0 AND points <= ?1", {limits.coarse}).value_or(0);
  while (excess > 0) {
    const bool drop = coarse > limits.in_all / 2;
    const auto meter = db.integer("SELECT id FROM meters WHERE points > 0 AND (points <= ?1) = ?2 ORDER BY id LIMIT 1",
                                  {limits.coarse, drop});
    if (!meter) return;
    const std::int64_t points = db.integer("SELECT points FROM meters WHERE id = ?1", {meter}).value_or(0);
    const std::int64_t keep = drop ? 0 : limits.coarse;
    thin(db, *meter, keep, now);
    excess -= points - keep;
    coarse += drop ? -points : keep;
  }
}

}  // namespace

void add_samples(Database& db, std::int64_t meter, const std::vector<wire::Sample>& samples, TimePoint now,
                 const SeriesLimits& limits) {
  if (samples.empty()) return;
  std::int64_t last = db.integer("SELECT last_sample FROM meters WHERE id = ?1", {meter}).value_or(0);
  const std::int64_t before = db.integer("SELECT points FROM meters WHERE id = ?1", {meter}).value_or(0);
  std::vector<Point> fresh;
  for (const wire::Sample& sample : samples) {
    if (sample.number <= last || fresh.size() == wire::max_unsent_samples) continue;
    last = sample.number;
    Point& point =
        fresh.emplace_back(Point{now - std::clamp<Duration>(Duration(sample.age_ms), {}, std::chrono::days(365))});
    std::ranges::transform(wire::gauge_names, point.gauges.begin(), [&](std::string_view name) {
      const auto found = std::ranges::find_if(sample.gauges, [&](const auto& gauge) { return gauge.first == name; });
      return found == sample.gauges.end() ? std::nullopt : std::optional(found->second);
    });
  }
  if (fresh.empty()) return;
  const TimePoint time = fresh.back().time;
  if (db.integer("SELECT running_workers FROM census") > limits.most_workers_in_detail)
    fresh = {std::accumulate(fresh.begin() + 1, fresh.end(), fresh.front(), merge)};
  for (const Point& point : fresh) insert(db, meter, point);
  const std::int64_t points = before + std::ssize(fresh);
  db.run("UPDATE meters SET last_sample = ?2, sampled_at = ?3 WHERE id = ?1", {meter, last, time});
  count_points(db, meter, points);
  if (points > limits.longest) thin(db, meter, limits.longest * 2 / 3, now);
  make_room(db, limits, now);
}

std::vector<Point> load_series(Database& db, std::int64_t meter) {
  std::vector<Point> points;
  for (Rows rows = db.query("SELECT * FROM gpu_points WHERE meter_id = ?1 ORDER BY time", {meter}); rows.next();) {
    Point& point = points.emplace_back(Point{rows.time("time"), rows.integer("samples")});
    const Json gauges = rows.parsed_json("gauges");
    for (std::size_t i = 0; i < std::min(gauges.size(), point.gauges.size()); ++i) {
      if (gauges[i].is_number()) point.gauges.at(i) = gauges[i].get<double>();
    }
  }
  return points;
}

}  // namespace promptherd
