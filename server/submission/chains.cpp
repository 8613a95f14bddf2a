#include "server/submission/chains.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/export/results.hpp"
#include "server/submission/settling.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t awaited_per_step = 1000;

CampaignId find_source(Database& db, const std::string& word) {
  const auto id = word.starts_with('c') ? parse_label('c', word) : parse_integer(word);
  if (id && campaign_exists(db, *id)) return latest_of(db, *id);
  std::set<CampaignId> named;
  for (const CampaignId each : db.integers("SELECT id FROM campaigns WHERE json_extract(spec, '$.name') = ?1", {word}))
    named.insert(latest_of(db, each));
  if (named.empty())
    refuse_field("from", "there is no campaign '{}' for <<@from>>. `promptherd list` shows them all.",
                 shorten(word, 60));
  if (named.size() > 1)
    refuse_field("from", "several campaigns are called '{}'. Give <<@from>> an id: {}.", shorten(word, 60),
                 shorten(join(names_of(named, campaign_label), ", "), 200));
  return *named.begin();
}

// A page of them. An engine's file gets back the name that it gave it.
Page read_lines(Database& db, CampaignId source, std::int64_t first, std::int64_t limit) {
  Page page = list_results(db, source, {}, first, limit);
  for (Json& line : page.items) {
    if (line.at("files").empty()) continue;
    line["files"] = Json::array();
    for (const StoredFile& file : list_files(db, source, line.at("index"), 1))
      line["files"].push_back({{"name", file.name.substr(file.name.find('_') + 1)},
                               {"size", file.size},
                               {"sha256", file.sha256},
                               {"index", file.index}});
  }
  return page;
}

bool has_news(const Awaited& awaited) {
  const std::string& state = awaited.source_state;
  return state == "done" || state.empty() || awaited.has_failed != (state == "failed" || state == "cancelled");
}

[[noreturn]] void refuse_stale(CampaignId id, const std::string& change) {
  throw Error(ErrorKind::conflict,
              marked("{} since {} was submitted. To compute what has changed, repeat the run with <<@update>>.", change,
                     campaign_label(id)),
              {"input_changed"});
}

}  // namespace

std::optional<EarlierResults> Chains::source_in(const Json& fields, bool passes_files) const {
  const std::string word = text_or_empty(fields, "from");
  if (word.empty()) return std::nullopt;
  const CampaignId source = store_.read(find_source, word);
  const std::int64_t total = store_.read(load_campaign, source).counts.total();
  return EarlierResults{source, passes_files, [&store = store_, source, total](const RecordSink& sink) {
                          for (std::optional<std::int64_t> first = 0; first && first < total;) {
                            Page page = store.read([&](Database& db) {
                              return read_lines(db, load_campaign(db, source).id, *first,
                                                std::min(awaited_per_step, total - *first));
                            });
                            for (Json& line : page.items) sink(std::move(line));
                            first = page.next;
                          }
                        }};
}

// The sources come first, so one pass takes a failure or a retry down a whole chain.
void Chains::catch_up() {
  const std::scoped_lock lock(mutex_);
  const auto chains = store_.read(open_chains);
  std::erase_if(seen_, [&](const auto& entry) {
    return std::ranges::count(chains, entry.first, &std::pair<CampaignId, CampaignId>::first) == 0;
  });
  for (const auto& [id, source] : chains) {
    bool is_at_work = false;
    const std::string standing = store_.read([&](Database& db) -> std::string {
      if (!campaign_exists(db, source)) return "gone";
      const Campaign campaign = load_campaign(db, source);
      const Counts& counts = campaign.counts;
      is_at_work = counts.running > 0 && !campaign.piloting;
      return fmt::format("{} {} {} {}", counts.done, counts.failed, counts.cancelled, is_at_work);
    });
    if (seen_[id] == standing) continue;
    if (const auto chain = store_.read(chain_of, id)) feed(*chain, is_at_work);
    seen_[id] = standing;
  }
}

void Chains::feed(const Chain& chain, bool is_source_at_work) {
  const Campaign campaign = store_.read(load_campaign, chain.campaign);
  const Declaration engine = store_.read(load_declaration, campaign);
  const Completion complete = completion_for(campaign.spec, engine, [&] { return facts_of(campaign.spec); });
  for (std::int64_t first = 0;;) {
    std::vector<Awaited> awaited = store_.read(list_awaited, chain, first, awaited_per_step);
    if (awaited.empty()) return;
    first = awaited.back().index + 1;
    const bool some_wait = std::ranges::any_of(awaited, [](const Awaited& each) { return !each.has_failed; });
    std::erase_if(awaited, std::not_fn(has_news));
    // A source is worked through from its start, so the rest can wait until it has come to rest.
    if (awaited.empty() && some_wait && is_source_at_work) return;
    if (awaited.empty()) continue;

    Json body = chain.body;
    const bool passes_files = takes_attachments(campaign.spec) || body.contains(sees_pictures_key);
    const GivenPrompts given(body, home_.uploads_folder(), EarlierResults{chain.source, passes_files});
    std::vector<PromptRow> rows;
    std::vector<NewPrompt> made;
    for (std::int64_t source_index = -1; const Awaited& each : awaited) {
      if (std::exchange(source_index, each.source_index) != each.source_index) {
        Page page = store_.read(read_lines, chain.source, source_index, 1);
        made = page.items.empty() ? std::vector<NewPrompt>() : given.read_result(std::move(page.items[0]), engine);
      }
      if (made.empty()) {
        rows.push_back(
            {.refusal = fmt::format("{} was deleted before it had this result.", campaign_label(chain.source))});
        continue;
      }
      NewPrompt& prompt = made.at(static_cast<std::size_t>(each.index) % made.size());
      prompt.fails_alone = true;
      complete_prompt(prompt, false, complete, [&](const NewPrompt& completed) { rows.push_back(row_of(completed)); });
    }
    given.attachments()->link_into(chain.campaign);
    store_.write([&](Database& db) {
      load_campaign(db, chain.campaign);
      for (std::size_t i = 0; i < rows.size(); ++i) settle_awaited(db, chain.campaign, awaited[i].index, rows[i]);
    });
    changes_.raise();
  }
}

// It keeps the model that it has, and the pools that it has been moved to.
Json Chains::update_for(CampaignId id) const {
  return store_.read([&](Database& db) {
    const Campaign campaign = load_campaign(db, id);
    const CampaignSpec& spec = campaign.spec;
    Json body = chain_of(db, id).value_or(Chain()).body;
    if (body.is_object()) body.erase(sees_pictures_key);
    if (!spec.revision.empty()) body["model"] = spec.model.substr(0, spec.model.find('@')) + '@' + spec.revision;
    const auto budget = campaign.allocation.max_gpu_hours;
    body.update({{"update", campaign_label(id)},
                 {"pool", spec.pools},
                 {"pilot", nullptr},
                 {"keep_results", nullptr},
                 {"paused", campaign.paused && campaign.counts.unfinished() > 0},
                 {"max_gpu_hours", budget ? Json(*budget) : Json()}});
    return body;
  });
}

void Chains::expect_same_input(CampaignId id, FileDigests& digests, const std::function<void()>& check_wanted) const {
  store_.read([&](Database& db) {
    const auto chain = chain_of(db, id);
    if (!chain || !campaign_exists(db, chain->source)) return;
    if (const CampaignId latest = latest_of(db, chain->source); latest != chain->source)
      refuse_stale(id, fmt::format("{} has updated {}", campaign_label(latest), campaign_label(chain->source)));
    if (load_campaign(db, chain->source).counts.total() != chain->source_size)
      refuse_stale(id, campaign_label(chain->source) + " has got more prompts");
  });
  for (std::optional<std::int64_t> first = 0; first; check_wanted()) {
    const auto files = store_.read([&](Database& db) {
      std::map<std::string, std::string> by_path;
      Rows rows = db.query(R"sql(SELECT prompt_index, attachments FROM prompts INDEXED BY prompts_with_attachments
                                 WHERE campaign_id = ?1 AND prompt_index >= ?2 AND attachments IS NOT NULL LIMIT 1000)sql",
                           {id, std::exchange(first, {})});
      while (rows.next()) {
        first = rows.integer("prompt_index") + 1;
        for (const Json& file : rows.parsed_json("attachments"))
          by_path[text_or_empty(file, "path")] = file.at("sha256");
      }
      by_path.erase("");
      return by_path;
    });
    // The campaign has its own copy of one that is gone.
    for (const auto& [path, digest] : files) {
      const auto now = digests.describe(path, {check_wanted});
      if (now && now->sha256 != digest && sha256_of_file(path) != digest)
        refuse_stale(id, fmt::format("the attached file {} has changed", path));
    }
  }
}

}  // namespace promptherd
