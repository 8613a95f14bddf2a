#include "server/campaigns/campaign.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/wire/inference_server.hpp"

namespace promptherd {
namespace {

CampaignSpec spec_from(const Rows& row) {
  CampaignSpec spec = CampaignSpec::from(row.parsed_json("spec"));
  row.parsed_json("pools").get_to(spec.pools);
  return spec;
}

// An inference server takes the dtype on its command line.
std::string command_with_dtype(const CampaignSpec& spec) {
  if (!spec.server.empty()) return spec.engine_command;
  return replace_all(spec.engine_command, " --dtype auto ", fmt::format(" --dtype {} ", wire::torch_dtype(spec.dtype)));
}

std::vector<std::string> paths_of(const CampaignSpec& spec) {
  if (spec.model.empty()) return spec.inputs;
  std::vector<std::string> paths = spec.inputs;
  // The other parts of a GGUF file lie beside it, as do the links of the Hub's cache.
  const bool has_neighbours =
      spec.model_folder.ends_with(".gguf") && (!spec.revision.empty() || contains(spec.model_folder, "-00001-of-"));
  paths.insert(paths.begin(), has_neighbours ? fs::path(spec.model_folder).parent_path().string() : spec.model_folder);
  if (!spec.engine_name().empty()) return paths;
  for (const char* name : {"lora", "vae"}) {
    if (const Json* path = find_member(spec.params, name)) paths.push_back(path->get<std::string>());
  }
  return paths;
}

}  // namespace

Counts Counts::from(const Rows& row) {
  return {row.integer("pending"), row.integer("running"), row.integer("done"), row.integer("failed"),
          row.integer("cancelled")};
}

std::string_view Counts::state() const {
  if (running > 0) return "running";
  if (pending > 0) return "pending";
  if (cancelled > 0) return "cancelled";
  return failed > 0 ? "failed" : "done";
}

void Pace::add_prompt(Duration gap, Duration duration) {
  // A gap much longer than the prompt itself was spent in a queue, a pause or loading.
  const Duration worked = std::clamp<Duration>(gap, 0ms, prompts == 0 ? duration : duration + 1s);
  const double kept = std::exp(-in_seconds(worked) / 120);
  prompts = prompts * kept + 1;
  milliseconds = milliseconds * kept + static_cast<double>(worked.count());
}

std::optional<double> Pace::per_second() const {
  return milliseconds > 0 && (prompts > 3 || milliseconds > 500) ? std::optional(1000 * prompts / milliseconds)
                                                                 : std::nullopt;
}

Campaign Campaign::from(const Rows& row) {
  return {
      .id = row.integer("id"),
      .spec = spec_from(row),
      .counts = Counts::from(row),
      .paused = row.flag("paused"),
      .loading = {static_cast<int>(row.integer("load_failures")), row.text_or_empty("load_error"),
                  row.optional_time("load_failed_at").value_or(TimePoint())},
      .load_time = Duration(row.optional_integer("load_ms").value_or(0)),
      .pace = {row.real("pace_prompts"), row.real("pace_ms")},
      .created_at = row.time("created_at"),
      .progressed_at = row.time("progressed_at"),
      .worker_count = row.integer("worker_count"),
      .container_failed = row.flag("load_in_container"),
      .refused = row.integer("refused"),
      .chunks = row.integer("chunks"),
      .engine_key = row.text("engine_key"),
      .pause_reason = row.flag("paused") ? row.text_or_empty("pause_reason") : "",
      .changed_files = row.has("changed_files") ? row.parsed_json("changed_files").get<std::vector<std::string>>()
                                                : std::vector<std::string>(),
      .piloting = row.flag("piloting"),
      .allocation = {row.real("allocated_seconds"), row.real("allocated_gpu_seconds"), row.real("computing_seconds"),
                     row.has("max_gpu_hours") ? std::optional(row.real("max_gpu_hours")) : std::nullopt}};
}

bool Campaign::uses(const std::string& pool) const { return is_listed(pool, spec.pools); }

// A command, a folder or a LoRA may change between two campaigns, so only a commit of the Hub lets them share an
// engine. One with a name takes minutes to start, and is shared whenever its version is the same.
std::string engine_key_of(CampaignId id, const CampaignSpec& spec) {
  if (!spec.engine_name().empty()) {
    return sha256(
               dump_json({spec.engine_version, spec.engine_command, spec.server.empty() ? "" : spec.cwd,
                          spec.gpus_per_engine, spec.concurrency.value_or(0), spec.params.value("batch_size", Json())}))
        .substr(0, 16);
  }
  const bool has_own_files = find_member(spec.params, "lora") != nullptr || find_member(spec.params, "vae") != nullptr;
  if (spec.revision.empty() || has_own_files) return campaign_label(id);
  return sha256(spec.engine_version + spec.model_folder + dump_json(spec.params.value("batch_size", Json())))
      .substr(0, 16);
}

wire::EngineSpec Campaign::engine() const {
  const bool has_model = !spec.model.empty();
  const std::string name(spec.engine_name());
  wire::EngineSpec engine = {
      .key = engine_key,
      .command = name.empty() ? spec.shell_command() : command_with_dtype(spec),
      .folder = has_model && name.empty() ? spec.model_folder : spec.cwd,
      .config = {{"model", has_model ? Json(spec.model_folder) : Json()},
                 {"model_name", has_model ? Json(spec.model) : Json()},
                 {"revision", text_or_json_null(spec.revision)},
                 {"dtype", spec.dtype.empty() ? spec.params.value("dtype", Json()) : Json(spec.dtype)},
                 {"params", spec.effective_params},
                 {"inputs", spec.inputs}},
      .load_timeout_ms = spec.load_timeout.count(),
      .outputs = spec.outputs,
      .paths = paths_of(spec),
      .name = name,
      .concurrency = static_cast<int>(spec.concurrency.value_or(0))};
  // A campaign of format 7 has no engine version, and its prompts are tokenized as they were then.
  if (has_model && spec.task == Task::generate && spec.engine_version.empty()) engine.config["guard_prompts"] = false;
  return engine;
}

Campaign load_campaign(Database& db, CampaignId id) {
  Rows row = db.query("SELECT * FROM campaigns WHERE id = ?1", {id});
  if (!row.next()) {
    fail(ErrorKind::not_found, "there is no campaign {}. `promptherd list` shows those that exist.",
         campaign_label(id));
  }
  return Campaign::from(row);
}

void save_spec(Database& db, CampaignId id, const CampaignSpec& spec) {
  db.run("UPDATE campaigns SET spec = ?2, made_by = ?3 WHERE id = ?1",
         {id, dump_json(spec.to_json()), text_or_null(wire::short_digest(spec.engine_version))});
}

bool campaign_exists(Database& db, CampaignId id) { return db.has_row("SELECT 1 FROM campaigns WHERE id = ?1", {id}); }

std::vector<Campaign> unfinished_campaigns(Database& db) {
  return db.collect(Campaign::from, "SELECT * FROM campaigns WHERE pending + running > 0 ORDER BY id");
}

std::int64_t count_unfinished_campaigns(Database& db) {
  return db.integer("SELECT count(*) FROM campaigns WHERE pending + running > 0").value_or(0);
}

void for_each_active_campaign(Database& db, const std::string& pool,
                              const std::function<bool(const Campaign&)>& visit) {
  Rows rows = db.query(R"sql(
    SELECT * FROM campaigns INDEXED BY unfinished_campaigns
    WHERE pending + running > 0 AND NOT paused AND (?1 = '' OR instr(pools, json_quote(?1))) ORDER BY id)sql",
                       {pool});
  while (rows.next() && visit(Campaign::from(rows))) {
  }
}

std::vector<std::int64_t> wide_engines(Database& db, const std::string& pool) {
  return db.integers(R"sql(
    SELECT gpus_per_engine FROM campaigns INDEXED BY wide_campaigns
    WHERE gpus_per_engine > 1 AND pending + running > 0 AND NOT paused AND instr(pools, json_quote(?1))
    GROUP BY 1 ORDER BY min(id))sql",
                     {pool});
}

std::int64_t waiting_chunks(Database& db, CampaignId id, std::int64_t limit) {
  static const std::string sql = fmt::format(
      "SELECT count(*) FROM (SELECT 1 FROM chunks INDEXED BY waiting_chunks WHERE campaign_id = ?1 AND {} LIMIT ?2)",
      chunk_is_waiting);
  return db.integer(sql, {id, limit}).value_or(0);
}

void divide_chunk(Database& db, CampaignId id, std::int64_t chunk) {
  db.run("UPDATE chunks SET divided = 1 WHERE campaign_id = ?1 AND chunk_index = ?2", {id, chunk});
}

Json view_counts(const Counts& counts) {
  return {{"total", counts.total()}, {"pending", counts.pending}, {"running", counts.running},
          {"done", counts.done},     {"failed", counts.failed},   {"cancelled", counts.cancelled}};
}

Page list_campaigns(Database& db, PageRange range, const std::string& name, const std::string& idempotency_key,
                    const std::function<Json(const Campaign&)>& view) {
  Rows rows = db.query(fmt::format(R"sql(
    SELECT * FROM campaigns WHERE id <= ?1 AND (?2 = '' OR json_extract(spec, '$.name') = ?2) AND ?3 = {} ORDER BY id DESC)sql",
                                   idempotency_key.empty() ? "''" : "idempotency_key"),
                       {range.cursor, name, idempotency_key});
  return fill_page(rows, "id", range.limit, [&](const Rows& row) { return view(Campaign::from(row)); });
}

}  // namespace promptherd
