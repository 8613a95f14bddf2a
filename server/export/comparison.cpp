#include "server/export/comparison.hpp"

#include "common/wire/request.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/export/manifest.hpp"

namespace promptherd {
namespace {

// In the order of comparison_verdicts().
enum class Agreement : std::uint8_t { same, different, unfinished, only_a, only_b };

struct Digested {
  std::size_t key = 0;
  std::size_t answer = 0;  // 0 if there is none.
  std::int32_t index = 0;
};

// Sorted by key, and then by index.
std::vector<Digested> digest_campaign(Store& store, CampaignId id, bool by_id) {
  const std::int64_t total = store.read(load_campaign, id).counts.total();
  std::vector<Digested> all;
  all.reserve(static_cast<std::size_t>(total));
  const std::hash<std::string_view> hash;
  for (std::int64_t first = 0; first < total; first += prompts_per_step) {
    store.read([&](Database& db) {
      // A text is the answer, without what comes beside it. The id 7 is that of a CSV file's "7".
      Rows rows = db.query(R"sql(
        SELECT iif(?4 AND given_id IS NOT NULL, trim(given_id, '"'), coalesce(messages, prompt)) AS key, state = 'done' AS is_done, text,
               iif(files IS NULL AND coalesce(text, '') = '', embedding, NULL) AS embedding,
               iif(files IS NULL, iif(text <> '', NULL, extras), (SELECT group_concat(value ->> 'sha256') FROM json_each(files))) AS rest
        FROM prompts LEFT JOIN results USING (campaign_id, prompt_index)
        WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 ORDER BY prompt_index)sql",
                           {id, first, std::min(first + prompts_per_step, total), by_id});
      while (rows.next()) {
        const std::size_t beside = hash(rows.text_view("rest")) * 31 + hash(rows.bytes("embedding"));
        const std::size_t answer = (hash(rows.text_view("text")) * 961 + beside) | 1U;
        all.push_back(
            {hash(rows.text_view("key")), rows.flag("is_done") ? answer : 0, static_cast<std::int32_t>(all.size())});
      }
    });
  }
  std::ranges::sort(all, {}, [](const Digested& row) { return std::pair(row.key, row.index); });
  return all;
}

Agreement agreement_of(const Digested& a, const Digested& b) {
  if (a.answer == 0 || b.answer == 0) return Agreement::unfinished;
  return a.answer == b.answer ? Agreement::same : Agreement::different;
}

// All that decides its results, by name.
Json deciding_settings(Database& db, CampaignId id) {
  const CampaignSpec spec = load_campaign(db, id).spec;
  const Json stored = spec.to_json();
  Json settings;
  for (const char* key :
       {"model", "revision", "engine", "engine_arg", "server", "command", "script", "outputs", "task", "seed"})
    settings[key] = stored.at(key);
  if (!spec.engine_version.empty()) settings["engine_version"] = wire::short_digest(spec.engine_version);
  for (const auto& [name, value] : spec.effective_params.items()) settings["params." + name] = value;
  if (!spec.dtype.empty()) settings["params.dtype"] = spec.dtype;
  if (const Json input = view_input(db, id); !input.is_null()) {
    settings["input"] = wire::short_digest(input.at("sha256"));
    settings.update(input.at("options"));
  }
  return settings;
}

}  // namespace

const std::vector<std::string>& comparison_verdicts() {
  static const std::vector<std::string> verdicts = {"same", "different", "unfinished", "only_a", "only_b"};
  return verdicts;
}

Comparison::Comparison(Store& store, CampaignId a, CampaignId b) : store_(store), ids_{a, b} {
  by_id_ = std::ranges::all_of(ids_, [&](CampaignId id) {
    return store.read([&](Database& db) {
      return db.has_row("SELECT 1 FROM prompts WHERE campaign_id = ?1 AND prompt_index < 1000 AND given_id IS NOT NULL",
                        {id});
    });
  });
  const std::vector<Digested> first = digest_campaign(store, a, by_id_);
  const std::vector<Digested> second = digest_campaign(store, b, by_id_);
  const auto add = [&](std::int32_t in_a, std::int32_t in_b, Agreement agreement) {
    pairs_.push_back({in_a, in_b, static_cast<std::uint8_t>(agreement)});
  };
  auto other = second.begin();
  for (const Digested& row : first) {
    for (; other != second.end() && other->key < row.key; ++other) add(-1, other->index, Agreement::only_b);
    if (other == second.end() || other->key != row.key) {
      add(row.index, -1, Agreement::only_a);
      continue;
    }
    add(row.index, other->index, agreement_of(row, *other));
    ++other;
  }
  for (; other != second.end(); ++other) add(-1, other->index, Agreement::only_b);
  std::ranges::sort(pairs_, {}, [](const Pair& pair) { return std::pair(static_cast<std::uint32_t>(pair.a), pair.b); });
}

Json Comparison::summary() const {
  const Json a = store_.read(deciding_settings, ids_[0]);
  const Json b = store_.read(deciding_settings, ids_[1]);
  Json both = a;
  both.update(b);
  Json settings = Json::array();
  for (const auto& setting : both.items()) {
    const std::string& name = setting.key();
    if (!wire::is_same_value(a.value(name, Json()), b.value(name, Json())))
      settings.push_back({{"name", name}, {"a", a.value(name, Json())}, {"b", b.value(name, Json())}});
  }
  Json counts;
  for (std::uint8_t verdict = 0; const std::string& name : comparison_verdicts())
    counts[name] = std::ranges::count(pairs_, verdict++, &Pair::verdict);
  return {{"a", campaign_label(ids_[0])},
          {"b", campaign_label(ids_[1])},
          {"aligned_by", by_id_ ? "id" : "prompt"},
          {"settings", settings},
          {"counts", counts}};
}

Json Comparison::pair_at(std::size_t place) const {
  const Pair& pair = pairs_.at(place);
  return store_.read([&](Database& db) -> Json {
    const auto result = [&](CampaignId id, std::int32_t index) {
      Page page = index < 0 ? Page() : list_results(db, id, {}, index, 1);
      return page.items.empty() ? Json() : std::move(page.items[0]);
    };
    return {{"verdict", comparison_verdicts().at(pair.verdict)},
            {"a", result(ids_[0], pair.a)},
            {"b", result(ids_[1], pair.b)}};
  });
}

std::optional<std::size_t> Comparison::find(std::size_t first, std::string_view verdict) const {
  for (std::size_t place = first; place < pairs_.size(); ++place) {
    if (verdict.empty() || comparison_verdicts().at(pairs_[place].verdict) == verdict) return place;
  }
  return std::nullopt;
}

}  // namespace promptherd
