#include "server/campaigns/submission.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

void expect_same_request(const Rows& earlier, const RequestMark& mark) {
  if (earlier.text("request_digest") != mark.digest) {
    fail(ErrorKind::conflict, "this Idempotency-Key was already used for another request. Use a new key.");
  }
}

void insert_prompts(Database& db, const Campaign& campaign, const PromptBatch& prompts) {
  const std::int64_t chunk_size = campaign.spec.chunk_size.value_or(default_chunk_size(prompts.count, prompts.workers));
  const std::int64_t first = campaign.counts.total();
  const std::int64_t first_chunk =
      db.integer("SELECT max(chunk_index) + 1 FROM chunks WHERE campaign_id = ?1", {campaign.id}).value_or(0);

  std::int64_t count = 0;
  prompts.read([&](const NewPrompt& prompt) {
    constexpr std::string_view sql = R"sql(
      INSERT INTO prompts (campaign_id, prompt_index, chunk_index, seed, given_id, params, meta, prompt)
      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO NOTHING)sql";
    const std::int64_t index = first + count;
    const auto seed = prompt.seed.value_or(static_cast<std::uint32_t>(campaign.spec.seed + index));
    if (db.run(sql, {campaign.id, index, first_chunk + count / chunk_size, seed, json_or_null(prompt.id),
                     json_or_null(prompt.params), json_or_null(prompt.meta), prompt.text}) == 0) {
      refuse("an earlier prompt has the id {} too. Make the ids unique, or leave them out.", describe_json(prompt.id));
    }
    ++count;
  });

  for (std::int64_t offset = 0; offset < count; offset += chunk_size) {
    db.run("INSERT INTO chunks (campaign_id, chunk_index, first_prompt, size, pending) VALUES (?1, ?2, ?3, ?4, ?4)",
           {campaign.id, first_chunk + offset / chunk_size, first + offset, std::min(chunk_size, count - offset)});
  }
  db.run("UPDATE campaigns SET pending = pending + ?2 WHERE id = ?1", {campaign.id, count});
}

}  // namespace

std::int64_t default_chunk_size(std::int64_t prompts, std::int64_t workers) {
  return std::clamp<std::int64_t>(prompts / (4 * workers), 1, 32);
}

std::optional<CampaignId> find_submission(Database& db, const RequestMark& mark) {
  Rows row = db.query("SELECT id, request_digest FROM campaigns WHERE idempotency_key = ?1", {mark.key});
  if (!row.next()) return std::nullopt;
  expect_same_request(row, mark);
  return row.integer("id");
}

CampaignId create_campaign(Database& db, const CampaignSpec& spec, const PromptBatch& prompts, const RequestMark& mark,
                           TimePoint now) {
  constexpr std::string_view sql = R"sql(
    INSERT INTO campaigns (name, idempotency_key, request_digest, engine_kind, model, revision, command, folder, params,
                           pools, chunk_size, seed, max_attempts, prompt_timeout_ms, load_timeout_ms, created_at,
                           progressed_at, outputs, inputs)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?16, ?17, ?18))sql";
  const CampaignId id =
      db.insert(sql, {spec.name, text_or_null(mark.key), mark.digest, name_of(spec.kind), text_or_null(spec.model),
                      text_or_null(spec.revision), text_or_null(spec.command), spec.folder, dump_json(spec.params),
                      dump_json(spec.pools), spec.chunk_size, spec.seed, spec.max_attempts, spec.prompt_timeout,
                      spec.load_timeout, now, text_or_null(spec.outputs), dump_json(spec.inputs)});
  insert_prompts(db, load_campaign(db, id), prompts);
  return id;
}

bool append_prompts(Database& db, CampaignId id, const PromptBatch& prompts, const RequestMark& mark) {
  const Campaign campaign = load_campaign(db, id);
  if (!mark.key.empty()) {
    Rows earlier =
        db.query("SELECT request_digest FROM appends WHERE campaign_id = ?1 AND idempotency_key = ?2", {id, mark.key});
    if (earlier.next()) {
      expect_same_request(earlier, mark);
      return false;
    }
    db.run("INSERT INTO appends VALUES (?1, ?2, ?3)", {id, mark.key, mark.digest});
  }
  insert_prompts(db, campaign, prompts);
  return true;
}

}  // namespace promptherd
