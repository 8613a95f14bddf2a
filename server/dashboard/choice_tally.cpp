#include "server/dashboard/choice_tally.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include <fmt/format.h>

#include "server/dashboard/slices.hpp"

namespace promptherd {
namespace {

struct ChoiceCounts {
  struct Choice {
    std::int64_t count = 0;
    double confidence_sum = 0;
  };

  void add(const std::string& name, double confidence) {
    ++by_confidence.at(static_cast<std::size_t>(std::clamp(confidence * 100, 0.0, 99.0)) / 10);
    Choice& choice = choices[name];
    ++choice.count;
    choice.confidence_sum += confidence;
  }

  std::map<std::string, Choice> choices;
  std::array<std::int64_t, 10> by_confidence{};
};

}  // namespace

Json tally_choices(Store& store, CampaignId campaign, std::int64_t cursor, Duration patience) {
  constexpr std::int64_t results_per_step = 500;
  const std::string sql = fmt::format(R"sql(
    SELECT rowid AS place, {} AS name, {} AS confidence FROM results r INDEXED BY results_by_arrival
    WHERE campaign_id = ?1 AND rowid > ?2 ORDER BY rowid LIMIT ?3)sql",
                                      likeliest_choice_sql, confidence_sql);
  const auto start = Stopwatch::now();
  ChoiceCounts tally;
  bool is_complete = false;
  read_in_slices(store, [&](Database& db) {
    std::int64_t count = 0;
    for (Rows rows = db.query(sql, {campaign, cursor, results_per_step}); rows.next(); ++count) {
      cursor = rows.integer("place");
      if (rows.has("confidence")) tally.add(rows.text_or_empty("name"), rows.real("confidence"));
    }
    is_complete = count < results_per_step;
    return !is_complete && elapsed_since(start) < patience;
  });
  Json choices = Json::array();
  for (const auto& [name, choice] : tally.choices)
    choices.push_back({{"name", name}, {"count", choice.count}, {"confidence_sum", choice.confidence_sum}});
  return {{"choices", std::move(choices)},
          {"by_confidence", tally.by_confidence},
          {"cursor", std::to_string(cursor)},
          {"complete", is_complete}};
}

}  // namespace promptherd
