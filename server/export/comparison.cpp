#include "server/export/comparison.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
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
std::vector<Digested> digest_campaign(Store& store, CampaignId id, std::string_view alignment, std::int64_t total) {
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
                           {id, first, std::min(first + prompts_per_step, total), alignment == "id"});
      while (rows.next()) {
        const std::size_t beside = hash(rows.text_view("rest")) * 31 + hash(rows.bytes("embedding"));
        const std::size_t answer = (hash(rows.text_view("text")) * 961 + beside) | 1U;
        const std::size_t key = alignment == "index" ? all.size() : hash(rows.text_view("key"));
        all.push_back({key, rows.flag("is_done") ? answer : 0, static_cast<std::int32_t>(all.size())});
      }
    });
  }
  std::ranges::sort(all, {}, [](const Digested& row) { return std::pair(row.key, row.index); });
  return all;
}

// Null stands for a campaign that lacks the prompt.
Agreement agreement_of(const std::vector<const Digested*>& row) {
  std::size_t first_answer = 0;
  bool is_unfinished = false;
  for (const Digested* prompt : row) {
    if (prompt == nullptr) continue;
    if (first_answer == 0) first_answer = prompt->answer;
    if (prompt->answer != 0 && prompt->answer != first_answer) return Agreement::different;
    is_unfinished = is_unfinished || prompt->answer == 0;
  }
  if (is_listed(nullptr, row)) return row.front() == nullptr ? Agreement::only_b : Agreement::only_a;
  return is_unfinished ? Agreement::unfinished : Agreement::same;
}

// Takes the prompts with the lowest key off the front of the campaigns, one from each that has it. Returns false when
// none is left.
bool take_row(std::vector<std::span<const Digested>>& left, std::vector<const Digested*>& row) {
  std::optional<std::size_t> lowest;
  for (const auto& prompts : left) {
    if (!prompts.empty()) lowest = std::min(lowest.value_or(SIZE_MAX), prompts.front().key);
  }
  row.clear();
  for (auto& prompts : left) {
    row.push_back(!prompts.empty() && prompts.front().key == lowest ? prompts.data() : nullptr);
    if (row.back() != nullptr) prompts = prompts.subspan(1);
  }
  return lowest.has_value();
}

bool has_ids(Database& db, CampaignId id) {
  return db.has_row("SELECT 1 FROM prompts WHERE campaign_id = ?1 AND prompt_index < 1000 AND given_id IS NOT NULL",
                    {id});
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

Comparison::Comparison(Store& store, std::vector<CampaignId> ids, std::string alignment, std::int64_t most)
    : store_(&store), ids_(std::move(ids)), alignment_(std::move(alignment)) {
  if (alignment_.empty())
    alignment_ = std::ranges::all_of(ids_, [&](CampaignId id) { return store.read(has_ids, id); }) ? "id" : "prompt";
  std::vector<std::vector<Digested>> digests;
  for (const CampaignId id : ids_) {
    const std::int64_t total = store.read(load_campaign, id).counts.total();
    is_complete_ = is_complete_ && total <= most;
    digests.push_back(digest_campaign(store, id, alignment_, std::min(total, most)));
  }
  std::vector<std::span<const Digested>> left(digests.begin(), digests.end());
  for (std::vector<const Digested*> prompts; take_row(left, prompts);) {
    const auto verdict = static_cast<std::uint8_t>(agreement_of(prompts));
    rows_.push_back({static_cast<std::uint32_t>(rows_.size()), verdict});
    ++counts_.at(verdict);
    for (const Digested* prompt : prompts) indices_.push_back(prompt == nullptr ? absent : prompt->index);
  }
  std::ranges::sort(rows_, [&](const Row& a, const Row& b) {
    return std::ranges::lexicographical_compare(indices_of(a), indices_of(b));
  });
}

Json Comparison::differing_settings() const {
  std::vector<Json> each;
  Json all = Json::object();
  for (const CampaignId id : ids_) all.update(each.emplace_back(store_->read(deciding_settings, id)));
  Json settings = Json::array();
  for (const auto& setting : all.items()) {
    Json values = Json::array();
    for (const Json& own : each) values.push_back(own.value(setting.key(), Json()));
    if (!std::ranges::all_of(values, [&](const Json& value) { return wire::is_same_value(value, values.front()); }))
      settings.push_back({{"name", setting.key()}, {"values", std::move(values)}});
  }
  return settings;
}

Json Comparison::counts() const {
  Json counts;
  for (std::size_t verdict = 0; const std::string& name : comparison_verdicts()) counts[name] = counts_.at(verdict++);
  return counts;
}

Json Comparison::row_at(std::size_t place) const {
  const Row& row = rows_.at(place);
  Json results = Json::array();
  store_->read([&](Database& db) {
    for (const std::int32_t index : indices_of(row)) {
      Page page = index == absent ? Page() : list_results(db, ids_.at(results.size()), {}, index, 1);
      results.push_back(page.items.empty() ? Json() : std::move(page.items[0]));
    }
  });
  return {{"verdict", comparison_verdicts().at(row.verdict)}, {"results", std::move(results)}};
}

std::optional<std::size_t> Comparison::find(std::size_t first, std::string_view verdict) const {
  const std::string_view start = verdict == "unmatched" ? "only_" : verdict;
  for (std::size_t place = first; place < rows_.size(); ++place) {
    if (comparison_verdicts().at(rows_[place].verdict).starts_with(start)) return place;
  }
  return std::nullopt;
}

std::span<const std::int32_t> Comparison::indices_of(const Row& row) const {
  return std::span(indices_).subspan(row.number * ids_.size(), ids_.size());
}

}  // namespace promptherd
