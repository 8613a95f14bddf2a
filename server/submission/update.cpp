#include "server/submission/update.hpp"

#include <thread>

#include "common/base/error.hpp"
#include "common/base/loops.hpp"
#include "common/system/folders.hpp"
#include "common/wire/flags.hpp"
#include "server/campaigns/awaited.hpp"
#include "server/campaigns/control.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/metrics/expenses.hpp"
#include "server/submission/row_matcher.hpp"

namespace promptherd {
namespace {

// For the prompts that the predecessor has in flight.
constexpr Duration landing_time = 10s;

RowKey key_of(const PromptRow& row, bool uses_ids, bool reads_meta) {
  const bool is_variation = contains(row.id, "#") && contains(row.meta, R"(source_id":)");
  return RowKey::of({uses_ids ? std::string_view(row.id) : "", is_variation, row.text, row.messages, row.turns,
                     row.attachments, row.params, reads_meta ? std::string_view(row.meta) : ""});
}

// Those that loading depends on are a part of the engine's version.
Json params_of_request(Json params, const Declaration& engine) {
  std::vector<std::string> others;
  for (const auto& [name, value] : params.items()) {
    const ParamSpec* spec = engine.find(name);
    if (value.is_null() || (spec != nullptr && spec->scope == ParamScope::campaign)) others.push_back(name);
  }
  for (const std::string& name : others) params.erase(name);
  return params;
}

struct LengthLimit {
  // Takes them out of the parameters.
  static LengthLimit from(Json& params) {
    LengthLimit limit{params.value("max_tokens", Json()), params.value("stop_loops", Json()) == true};
    if (limit.max_tokens.is_null() && limit.stops_loops) limit.max_tokens = longest_answer;
    params.erase("max_tokens");
    params.erase("stop_loops");
    return limit;
  }

  bool operator==(const LengthLimit&) const = default;

  Json max_tokens;
  bool stops_loops = false;
};

// Takes it out of the parameters. Before it existed, prompts were cut.
Json take_long_prompts(Json& params) {
  Json way = params.value("long_prompts", Json("cut"));
  params.erase("long_prompts");
  return way;
}

bool was_short_prompt(const Json& meta, std::int64_t flags) {
  return find_member(meta, "dropped_tokens") != nullptr && find_member(meta, "long_prompt") == nullptr &&
         (flags & wire::flag_input_cut) == 0;
}

// All that format 7 knows of an engine.
bool is_same_engine_as_in_format_7(const CampaignSpec& then, const CampaignSpec& now) {
  const auto identity = [](const CampaignSpec& spec) {
    Json known = {spec.revision.empty() ? spec.model_folder : spec.revision, spec.shell_command(), spec.outputs,
                  spec.engine_name()};
    for (const char* name : {"dtype", "lora", "lora_scale", "vae"}) known.push_back(spec.params.value(name, Json()));
    return known;
  };
  return identity(then) == identity(now);
}

Json json_in(const std::string& text) {
  return text.empty() ? Json() : parse_json(text, "a stored value", max_message_depth);
}

}  // namespace

Campaign load_predecessor(Store& store, const std::string& label) {
  const auto id = label.starts_with('c') ? parse_label('c', label) : parse_integer(label);
  if (!id || !store.read(campaign_exists, *id))
    refuse_field("update", "there is no campaign '{}' to update. Its id looks like c3.", shorten(label, 60));
  // A chained campaign follows its source by itself, and may have been updated already.
  return store.read([&](Database& db) { return load_campaign(db, chain_of(db, *id) ? latest_of(db, *id) : *id); });
}

bool still_holds(wire::Request then, wire::Request now, const Json& meta, std::int64_t flags,
                 const Declaration& engine) {
  then.params = params_of_request(std::move(then.params), engine);
  now.params = params_of_request(std::move(now.params), engine);
  if (engine.find("long_prompts") != nullptr && take_long_prompts(then.params) != take_long_prompts(now.params) &&
      !was_short_prompt(meta, flags))
    return false;
  const LengthLimit before = LengthLimit::from(then.params);
  const LengthLimit after = LengthLimit::from(now.params);
  if (then.seed != now.seed || then.task != now.task || then.text != now.text || then.turns != now.turns ||
      !std::ranges::equal(then.attachments, now.attachments, {}, &wire::ResultFile::sha256,
                          &wire::ResultFile::sha256) ||
      !wire::is_same_value(then.messages, now.messages) || !wire::is_same_value(then.params, now.params)) {
    return false;
  }
  if (before == after) return true;

  if ((flags & (wire::flag_cut | wire::flag_loop)) != 0 || find_member(meta, "finish_reason") == nullptr) return false;
  const Json* counted = find_member(meta, "completion_tokens");
  const Json& length = counted != nullptr ? *counted : before.max_tokens;
  if (!length.is_number() || !after.max_tokens.is_number() || length > after.max_tokens) return false;
  return before.stops_loops || !after.stops_loops || length <= loop_tokens;
}

Update::Update(Store& store, const ResultFiles& files, Campaign earlier, CampaignSpec& spec, const Declaration& engine,
               bool keep_results)
    : store_(store),
      files_(files),
      earlier_(std::move(earlier)),
      spec_(spec),
      engine_(engine),
      keep_results_(keep_results) {}

Update::~Update() {
  try {
    if (has_paused_) store_.write([&](Database& db) { lift_pause(db, earlier_.id, "update"); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it stays paused, and can be resumed.
  }
}

Versions Update::settle_versions(const VersionSearch& search) {
  Versions versions = store_.read(load_versions, earlier_.id);
  const std::size_t count = versions.size();
  const bool inherits_dtype =
      !spec_.model.empty() && spec_.dtype.empty() && find_member(earlier_.spec.params, "dtype") == nullptr;
  if (inherits_dtype) spec_.dtype = earlier_.spec.dtype;
  wire::EngineVersion version = find_engine_version(search, spec_, engine_);

  // A version that differs only in what the engine has turned out to write keeps its digest.
  const auto is_same = [&](const auto& entry) { return is_same_engine(entry.second, version, search.written_files); };
  const auto same = std::ranges::find_if(versions, is_same);
  const std::string digest = same == versions.end() ? "" : same->first;
  if (!keep_results_) std::erase_if(versions, std::not_fn(is_same));
  for (const auto& entry : versions) holding_.insert(wire::short_digest(entry.first));
  all_versions_hold_ =
      keep_results_ || (count == 0 ? is_same_engine_as_in_format_7(earlier_.spec, spec_) : versions.size() == count);
  if (inherits_dtype && versions.empty()) {
    spec_.dtype.clear();
    version.arguments.erase("dtype");
  }
  spec_.engine_version = digest.empty() ? version.digest() : digest;
  versions[spec_.engine_version] = std::move(version);
  return versions;
}

void Update::prepare(const CheckedPrompts& prompts, const std::function<void()>& check_wanted) {
  has_paused_ = store_.write([&](Database& db) {
    earlier_ = load_campaign(db, earlier_.id);
    if (earlier_.wants_work()) pause_campaign(db, earlier_.id, "update");
    return earlier_.wants_work();
  });
  reserve_rows(prompts, check_wanted);
  if (holding_.empty() && !all_versions_hold_) return;
  for (const auto start = Stopwatch::now();
       elapsed_since(start) < landing_time && store_.read(load_campaign, earlier_.id).counts.running > 0;
       check_wanted())
    std::this_thread::sleep_for(20ms);
}

Json Update::foresee(const CheckedPrompts& prompts, const std::function<void()>& check_wanted) {
  reserve_rows(prompts, check_wanted);
  std::vector<PromptRow> rows;
  std::size_t bytes = 0;
  std::int64_t left = prompts.count();
  prompts.read(0, [&](CheckedPrompt&& prompt) {
    match(prompt);
    bytes += prompt.row.text.size() + prompt.row.messages.size() + prompt.row.meta.size();
    rows.push_back(std::move(prompt.row));
    if (--left > 0 && rows.size() < 4096 && bytes < 8'000'000) return;
    store_.read([&](Database& db) {
      find_runs(db, 0, rows);
      for (const Run& run : runs_) {
        carried_ +=
            db.integer(
                  "SELECT count(*) FROM results WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3",
                  {earlier_.id, run.earlier, run.earlier + run.count})
                .value_or(0);
      }
    });
    rows.clear();
    bytes = 0;
    check_wanted();
  });
  Json outlook = counts();
  outlook["same_engine"] = all_versions_hold_ || !holding_.empty();
  return outlook;
}

void Update::reserve_rows(const CheckedPrompts& prompts, const std::function<void()>& check_wanted) {
  spec_.reads_meta = earlier_.spec.reads_meta && (all_versions_hold_ || !holding_.empty());
  same_params_ = earlier_.spec.task == spec_.task &&
                 wire::is_same_value(params_of_request(earlier_.spec.effective_params, engine_),
                                     params_of_request(spec_.effective_params, engine_));
  // Ids that have been added or dropped since tell nothing.
  uses_ids_ = prompts.has_ids() && store_.read([&](Database& db) {
    return db.has_row("SELECT 1 FROM prompts WHERE campaign_id = ?1 AND given_id IS NOT NULL", {earlier_.id});
  });
  matcher_ = std::make_unique<RowMatcher>(earlier_.counts.total(), prompts.count(), earlier_.spec.seed == spec_.seed);
  read_earlier(check_wanted);
  prompts.read(0, [&](const CheckedPrompt& prompt) {
    matcher_->reserve(key_of(prompt.row, uses_ids_, earlier_.spec.reads_meta), prompt);
  });
}

void Update::read_earlier(const std::function<void()>& check_wanted) {
  const std::int64_t total = earlier_.counts.total();
  for (std::int64_t first = 0; first < total; first += prompts_per_step, check_wanted()) {
    store_.read([&](Database& db) {
      load_campaign(db, earlier_.id);
      Rows rows = db.query(R"sql(
        SELECT seed, prompt, given_id, params, messages, turns, attachments, iif(?4, meta, NULL) AS read_meta,
               instr(given_id, '#') AND instr(meta, 'source_id":') AS is_variation
        FROM prompts WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 ORDER BY prompt_index)sql",
                           {earlier_.id, first, std::min(first + prompts_per_step, total), earlier_.spec.reads_meta});
      while (rows.next()) {
        matcher_->add_earlier(
            RowKey::of({uses_ids_ ? rows.text_view("given_id") : "", rows.text_view("is_variation") == "1",
                        rows.text_view("prompt"), rows.text_view("messages"), rows.text_view("turns"),
                        rows.text_view("attachments"), rows.text_view("params"), rows.text_view("read_meta")}),
            static_cast<std::uint32_t>(rows.integer("seed")));
      }
    });
  }
}

void Update::match(CheckedPrompt& prompt) {
  prompt.row.seed = matches_
                        .emplace_back(matcher_->match(
                            [&] { return key_of(prompt.row, uses_ids_, earlier_.spec.reads_meta); }, prompt))
                        .seed;
}

// Format 7 has stored no defaults. They were today's, but for a chat's length and its date, for long prompts, and
// for the steps and the guidance of a Turbo model, which its results tell.
wire::Request Update::earlier_request(const Rows& row) const {
  wire::Request request = wire::request_of(earlier_.spec.task, earlier_.spec.effective_params, prompt_from(row));
  if (!earlier_.spec.engine_version.empty()) return request;
  if (request.task == Task::generate) request.params.emplace("max_tokens", continuation_tokens);
  if (engine_.find("long_prompts") != nullptr) {
    request.params.emplace("long_prompts", "cut");
    const Json meta = row.parsed_json("meta");
    for (const char* name : {"steps", "guidance"}) {
      if (const Json* used = find_member(meta, name)) request.params.emplace(name, Json(*used));
    }
  }
  request.params = engine_.effective(request.params);
  return request;
}

bool Update::holds(Database& db, const RowMatch& match, const PromptRow& row) const {
  if (!row.refusal.empty() || row.awaits >= 0 || (holding_.empty() && !all_versions_hold_)) return false;
  if (match.is_unchanged && same_params_ && all_versions_hold_) return true;
  Rows earlier = db.query(R"sql(
    SELECT prompt_index, prompt, seed, params, implied_params, messages, attachments, turns, alone, p.meta AS row_meta, r.meta, flags, made_by
    FROM prompts p LEFT JOIN results r USING (campaign_id, prompt_index) WHERE campaign_id = ?1 AND prompt_index = ?2)sql",
                          {earlier_.id, match.earlier});
  if (!earlier.next()) return false;
  if (!all_versions_hold_ && earlier.has("flags") && !holding_.contains(earlier.text_or_empty("made_by"))) return false;
  if (earlier_.spec.reads_meta && !wire::is_same_value(earlier.parsed_json("row_meta"), json_in(row.meta)))
    return false;
  wire::Prompt prompt{.text = row.text,
                      .seed = row.seed,
                      .params = json_in(row.params),
                      .messages = json_in(row.messages),
                      .attachments = attachments_in(json_in(row.attachments))};
  if (!row.turns.empty()) json_in(row.turns).get_to(prompt.turns);
  if (!row.implied_params.empty()) prompt.params.update(json_in(row.implied_params));
  return still_holds(earlier_request(earlier), wire::request_of(spec_.task, spec_.effective_params, prompt),
                     earlier.parsed_json("meta"), earlier.optional_integer("flags").value_or(0), engine_);
}

// Among the rows that were matched since the last call, of which the first has the index `first`.
void Update::find_runs(Database& db, std::int64_t first, std::span<const PromptRow> rows) {
  load_campaign(db, earlier_.id);
  runs_.clear();
  for (std::int64_t index = first; const RowMatch& match : std::exchange(matches_, {})) {
    if (match.earlier < 0) {
      ++new_;
    } else if (!holds(db, match, rows[static_cast<std::size_t>(index - first)])) {
      ++changed_;
    } else if (!runs_.empty() && runs_.back().first + runs_.back().count == index &&
               runs_.back().earlier + runs_.back().count == match.earlier) {
      ++runs_.back().count;
    } else {
      runs_.push_back({index, match.earlier, 1});
    }
    ++index;
  }
  for (const Run& run : runs_) kept_ += run.count;
}

void Update::carry(Database& db, const Staging& staging, std::span<PromptRow> rows) {
  find_runs(db, staging.count, rows);
  const auto mark_done = [&](std::int64_t index) {
    rows[static_cast<std::size_t>(index - staging.count)].is_done = true;
  };
  for (const Run& run : runs_) {
    const std::int64_t count = carry_results(db, staging, run.first, earlier_.id, run.earlier, run.count);
    carried_ += count;
    if (count == run.count) {
      for (std::int64_t index = run.first; index < run.first + run.count; ++index) mark_done(index);
    } else {
      std::ranges::for_each(
          db.integers("SELECT prompt_index FROM results WHERE campaign_id = ?1 AND prompt_index >= ?2",
                      {staging.campaign, run.first}),
          mark_done);
    }
  }
}

// A file that is missing is noticed as any other lost one is.
void Update::link_files(CampaignId successor) {
  if (runs_.empty()) return;
  const auto results = store_.read([&](Database& db) {
    return db.collect([](const Rows& row) { return std::pair(row.integer("prompt_index"), row.parsed_json("files")); },
                      R"sql(
      SELECT prompt_index, files FROM results INDEXED BY results_with_files WHERE campaign_id = ?1 AND prompt_index >= ?2 AND files IS NOT NULL)sql",
                      {successor, runs_.front().first});
  });
  std::set<fs::path> folders;
  for (const auto& [index, files] : results) {
    const Run& run = *std::prev(std::ranges::upper_bound(runs_, index, {}, &Run::first));
    for (const Json& file : files) {
      const fs::path name = files_.path_of(successor, index, file.at("sha256"));
      if (folders.insert(name.parent_path()).second) make_folders(name.parent_path());
      link_or_copy(files_.path_of(earlier_.id, index - run.first + run.earlier, file.at("sha256")), name);
    }
  }
  std::ranges::for_each(folders, sync_folder);
}

Json Update::counts() const {
  return {{"from", campaign_label(earlier_.id)},
          {"kept", kept_},
          {"changed", changed_},
          {"new", new_},
          {"gone", matcher_->gone()},
          {"unfinished", kept_ - carried_}};
}

Json Update::summary(Database& db) const {
  Json all = counts();
  all["earlier"] = carried_ == 0 ? Json() : view_expenses(db, load_campaign(db, earlier_.id));
  return all;
}

void Update::finish() {
  has_paused_ = false;
  if (earlier_.counts.unfinished() > 0) cancel_stepwise(store_, earlier_.id, wall_clock());
}

}  // namespace promptherd
