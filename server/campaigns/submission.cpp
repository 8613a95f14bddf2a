#include "server/campaigns/submission.hpp"

#include <algorithm>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "server/campaigns/awaited.hpp"
#include "server/campaigns/prefix_queue.hpp"

namespace promptherd {
namespace {

void expect_same_request(const Rows& earlier, const RequestMark& mark) {
  if (earlier.text("request_digest") != mark.digest) {
    fail(ErrorKind::conflict, "this Idempotency-Key was already used for another request. Use a new key.");
  }
}

// With no id, it gets a new one.
CampaignId insert_campaign(Database& db, std::optional<CampaignId> id, const CampaignSpec& spec,
                           const RequestMark& mark, TimePoint now) {
  return db.insert(
      R"sql(
    INSERT INTO campaigns (id, idempotency_key, request_digest, engine_key, pools, spec, created_at, progressed_at,
                           gpus_per_engine, made_by)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7, ?8, ?9))sql",
      {id, text_or_null(mark.key), mark.digest, engine_key_of(id.value_or(0), spec), dump_json(spec.pools),
       dump_json(spec.to_json()), now, spec.gpus_per_engine, text_or_null(wire::short_digest(spec.engine_version))});
}

constexpr std::size_t values_per_prompt = 15;

// A statement takes longer to start than a row to insert, so it is given several.
template <std::size_t... Place>
void insert_prompts(Database& db, const std::vector<SqlValue>& values, std::index_sequence<Place...>) {
  static const std::string sql = [] {
    std::string text = R"sql(
      INSERT INTO prompts (campaign_id, prompt_index, chunk_index, seed, given_id, params, meta, prompt, error, messages,
                           error_field, implied_params, attempts, attachments, turns, refused, state, error_code)
      SELECT *, column9 IS NOT NULL, iif(column9 IS NULL, iif(column13, 'done', 'pending'), 'failed'), iif(column9 IS NULL, NULL, 'refused')
      FROM (VALUES )sql";
    for (std::size_t i = 0; i < sizeof...(Place); i += values_per_prompt)
      text += "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?),";
    text.back() = ')';
    return text;
  }();
  db.run(sql, {values[Place]...});
}

// The first of these rows may belong to a chunk that the step before has begun.
void stage_chunks(Database& db, Staging& staging, std::span<const PromptRow> rows) {
  while (!rows.empty()) {
    const std::int64_t size = std::min(staging.chunk_size - staging.count % staging.chunk_size, std::ssize(rows));
    const std::int64_t refused = std::ranges::count_if(rows.first(static_cast<std::size_t>(size)),
                                                       [](const PromptRow& row) { return !row.refusal.empty(); });
    const std::int64_t done = std::ranges::count(rows.first(static_cast<std::size_t>(size)), true, &PromptRow::is_done);
    db.run(R"sql(
      INSERT INTO chunks (campaign_id, chunk_index, first_prompt, size, pending, failed, done)
      VALUES (?1, ?2, ?3, ?4, ?4 - ?5 - ?6, ?5, ?6)
      ON CONFLICT DO UPDATE SET size = size + ?4, pending = pending + ?4 - ?5 - ?6, failed = failed + ?5, done = done + ?6)sql",
           {staging.campaign, staging.first_chunk + staging.count / staging.chunk_size,
            staging.first_prompt + staging.count, size, refused, done});
    staging.count += size;
    staging.refused += refused;
    staging.done += done;
    rows = rows.subspan(static_cast<std::size_t>(size));
  }
}

void queue_window(Database& db, const Staging& staging) {
  if (staging.window) queue_by_prefix(db, staging.campaign, staging.window->groups(staging.chunk_size));
}

void add_to_window(Database& db, Staging& staging, std::int64_t index, const PromptRow& row) {
  if (!staging.window || row.is_done || !row.refusal.empty()) return;
  const std::string system = row.params.empty() ? "" : text_or_empty(try_parse_json(row.params), "system");
  staging.window->add(index, system, row.attachments, row.messages.empty() ? row.text : row.messages);
  if (!staging.window->is_full()) return;
  queue_window(db, staging);
  staging.window.emplace();
}

void publish_prompts(Database& db, const Staging& staging) {
  queue_window(db, staging);
  db.run(
      "UPDATE campaigns SET pending = pending + ?2, failed = failed + ?3, refused = refused + ?3, chunks = chunks + "
      "?4, "
      "done = done + ?5 WHERE id = ?1",
      {staging.campaign, staging.count - staging.refused - staging.done, staging.refused,
       (staging.count + staging.chunk_size - 1) / staging.chunk_size, staging.done});
  db.run("DELETE FROM leftovers WHERE campaign_id = ?1", {staging.campaign});
}

// Small enough that every worker gets several chunks, and that a lost one is little work.
std::int64_t default_chunk_size(std::int64_t prompts, std::int64_t workers) {
  return std::clamp<std::int64_t>(prompts / (4 * workers), 1, 32);
}

}  // namespace

std::optional<CampaignId> find_submission(Database& db, const RequestMark& mark) {
  Rows row = db.query("SELECT id, request_digest FROM campaigns WHERE idempotency_key = ?1", {mark.key});
  if (!row.next()) return std::nullopt;
  expect_same_request(row, mark);
  return row.integer("id");
}

bool was_appended(Database& db, CampaignId id, const RequestMark& mark) {
  load_campaign(db, id);
  Rows row =
      db.query("SELECT request_digest FROM appends WHERE campaign_id = ?1 AND idempotency_key = ?2", {id, mark.key});
  if (!row.next()) return false;
  expect_same_request(row, mark);
  return true;
}

Staging begin_campaign(Database& db, const CampaignSpec& spec, std::int64_t count, std::int64_t workers) {
  // An id is never given twice, so a row that comes and goes reserves one.
  Staging staging = begin_append(db, insert_campaign(db, std::nullopt, spec, {}, {}), count, workers);
  db.run("DELETE FROM campaigns WHERE id = ?1", {staging.campaign});
  // Until it is published, its folder has only links to files that are elsewhere too.
  db.run("UPDATE leftovers SET deleted = 1 WHERE campaign_id = ?1", {staging.campaign});
  return staging;
}

Staging begin_append(Database& db, CampaignId id, std::int64_t count, std::int64_t workers) {
  const Campaign campaign = load_campaign(db, id);
  Staging staging{.campaign = id,
                  .first_prompt = campaign.counts.total(),
                  .first_chunk = campaign.chunks,
                  .chunk_size = campaign.spec.chunk_size.value_or(default_chunk_size(count, workers))};
  if (campaign.spec.task == Task::generate && !campaign.spec.chunk_size) staging.window.emplace();
  db.run("INSERT INTO leftovers VALUES (?1, ?2, 0)", {id, staging.first_prompt});
  return staging;
}

void stage_prompts(Database& db, Staging& staging, std::span<const PromptRow> rows) {
  constexpr std::size_t together = 16;
  if (staging.first_prompt > 0) load_campaign(db, staging.campaign);
  std::vector<SqlValue> values;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const PromptRow& row = rows[i];
    const std::int64_t offset = staging.count + static_cast<std::int64_t>(i);
    const std::int64_t index = staging.first_prompt + offset;

    values.insert(values.end(), {staging.campaign, index, staging.first_chunk + offset / staging.chunk_size, row.seed,
                                 text_or_null(row.id), text_or_null(row.params), text_or_null(row.meta), row.text,
                                 text_or_null(row.refusal), text_or_null(row.messages), text_or_null(row.refused_field),
                                 text_or_null(row.implied_params), row.is_done, text_or_null(row.attachments),
                                 text_or_null(row.turns)});
    if (i >= rows.size() / together * together) {
      insert_prompts(db, values, std::make_index_sequence<values_per_prompt>());
      values.clear();
    } else if (values.size() == together * values_per_prompt) {
      insert_prompts(db, values, std::make_index_sequence<together * values_per_prompt>());
      values.clear();
    }
  }
  const std::int64_t first = staging.first_prompt + staging.count;
  stage_chunks(db, staging, rows);
  for (std::int64_t index = first; const PromptRow& row : rows) {
    if (row.awaits >= 0) {
      stage_awaited(db, staging.campaign, index, row);
    } else {
      add_to_window(db, staging, index, row);
    }
    ++index;
  }
}

std::int64_t carry_results(Database& db, const Staging& staging, std::int64_t first, CampaignId earlier,
                           std::int64_t earlier_first, std::int64_t count) {
  db.run(R"sql(
    INSERT INTO stars SELECT ?1, prompt_index - ?4 + ?2 FROM stars
    WHERE campaign_id = ?3 AND prompt_index >= ?4 AND prompt_index < ?4 + ?5)sql",
         {staging.campaign, first, earlier, earlier_first, count});
  return db.run(R"sql(
    INSERT OR FAIL INTO results
    SELECT ?1, prompt_index - ?4 + ?2, lease_id, text, files, meta,
           iif(files IS NULL, NULL, coalesce(checked_at, (SELECT progressed_at FROM campaigns WHERE id = ?3))), extras, flags, made_by,
           embedding
    FROM results WHERE campaign_id = ?3 AND prompt_index >= ?4 AND prompt_index < ?4 + ?5)sql",
                {staging.campaign, first, earlier, earlier_first, count});
}

void publish_campaign(Database& db, const Staging& staging, const CampaignSpec& spec, const RequestMark& mark,
                      TimePoint now) {
  insert_campaign(db, staging.campaign, spec, mark, now);
  if (staging.done > 0) {
    db.run(R"sql(INSERT INTO flag_counts SELECT ?1, flags, count(*) FROM results INDEXED BY flagged_results
                 WHERE campaign_id = ?1 AND flags > 0 GROUP BY flags)sql",
           {staging.campaign});
  }
  publish_prompts(db, staging);
}

void publish_append(Database& db, const Staging& staging, const RequestMark& mark) {
  if (!mark.key.empty()) db.run("INSERT INTO appends VALUES (?1, ?2, ?3)", {staging.campaign, mark.key, mark.digest});
  publish_prompts(db, staging);
}

std::vector<std::string> given_ids(Database& db, CampaignId id, std::int64_t first, std::int64_t end) {
  return db.texts(R"sql(
    SELECT given_id FROM prompts
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND given_id IS NOT NULL)sql",
                  {id, first, end});
}

void store_declaration(Database& db, CampaignId id, const Declaration& declaration) {
  if (declaration.task) db.run("INSERT INTO declarations VALUES (?1, ?2)", {id, dump_json(declaration.to_json())});
}

Declaration load_declaration(Database& db, const Campaign& campaign) {
  Rows row = db.query("SELECT declaration FROM declarations WHERE campaign_id = ?1", {campaign.id});
  if (row.next()) return Declaration::from(row.parsed_json("declaration"));
  return campaign.spec.task ? Declaration::of_builtin(*campaign.spec.task) : Declaration::of_own_engine();
}

void store_source(Database& db, CampaignId id, const Json& source) {
  db.run("INSERT INTO sources VALUES (?1, ?2)", {id, dump_json(source)});
}

CampaignId latest_of(Database& db, CampaignId id) {
  while (const auto next =
             db.integer("SELECT n.id FROM campaigns c JOIN campaigns n ON n.id = c.successor WHERE c.id = ?1", {id}))
    id = *next;
  return id;
}

void set_successor(Database& db, CampaignId id, CampaignId successor) {
  db.run("UPDATE campaigns SET successor = ?2 WHERE id = ?1", {id, successor});
}

std::optional<CampaignId> campaign_with_key(Database& db, const std::string& key) {
  return db.integer("SELECT id FROM campaigns WHERE idempotency_key = ?1", {key});
}

}  // namespace promptherd
