#include "tests/sim/invariants.hpp"

#include <array>

#include <fmt/format.h>

namespace promptherd::sim {
namespace {

struct Invariant {
  std::string_view claim;
  std::string_view breaches;  // A query that finds rows only if the claim is false.
};

template <std::size_t Count>
std::string first_breach(Database& db, const std::array<Invariant, Count>& invariants) {
  for (const Invariant& invariant : invariants) {
    if (db.query(invariant.breaches).next()) return fmt::format("it is not so that {}", invariant.claim);
  }
  return "";
}

constexpr std::array<Invariant, 11> safety = {{
    {"a chunk's counts are those of its prompts", R"sql(
      SELECT 1 FROM chunks c JOIN prompts USING (campaign_id, chunk_index) GROUP BY campaign_id, chunk_index
      HAVING sum(state = 'pending') <> pending OR sum(state = 'running') <> running OR sum(state = 'done') <> done
          OR sum(state = 'failed') <> failed)sql"},
    {"only a divided chunk has several open leases", R"sql(
      SELECT 1 FROM leases JOIN chunks USING (campaign_id, chunk_index) WHERE outcome IS NULL AND NOT divided AND control IS NULL
      GROUP BY campaign_id, chunk_index HAVING count(*) > 1)sql"},
    {"the workers are counted rightly", R"sql(
      SELECT 1 FROM campaigns c, census
      WHERE worker_count <> (SELECT count(DISTINCT worker_id) FROM leases WHERE campaign_id = c.id AND outcome IS NULL)
         OR running_workers <> (SELECT count(*) FROM workers WHERE state = 'running'))sql"},
    {"exactly the done prompts have a result, drawn with their seed", R"sql(
      SELECT 1 FROM prompts p LEFT JOIN results r USING (campaign_id, prompt_index)
      WHERE (state = 'done') <> (text IS NOT NULL) OR CAST(text AS INTEGER) <> seed)sql"},
    {"a running prompt has an open lease of a running worker", R"sql(
      SELECT 1 FROM prompts p LEFT JOIN leases l ON l.id = p.lease_id LEFT JOIN workers w ON w.id = l.worker_id
      WHERE p.lease_id IS NOT NULL AND (l.outcome IS NOT NULL OR w.state IS NOT 'running'))sql"},
    {"an open lease has a running prompt, or a control", R"sql(
      SELECT 1 FROM leases l WHERE outcome IS NULL AND control IS NULL
        AND NOT EXISTS (SELECT 1 FROM prompts WHERE lease_id = l.id))sql"},
    {"a campaign's counts are those of its prompts", R"sql(
      SELECT 1 FROM campaigns c JOIN prompts ON campaign_id = c.id GROUP BY c.id
      HAVING sum(state = 'pending') <> c.pending OR sum(state = 'running') <> c.running OR sum(state = 'done') <> c.done
          OR sum(state = 'failed') <> c.failed)sql"},
    {"a failure counts only while its lease is open", R"sql(
      SELECT 1 FROM attempts a JOIN leases l ON l.id = a.lease_id WHERE a.outcome <> 'done' AND a.ended_at > l.ended_at)sql"},
    {"a prompt is charged for its own faults and no others", R"sql(
      SELECT 1 FROM prompts p WHERE failures > 0 AND failures <> (
        SELECT count(*) FROM attempts a WHERE (a.campaign_id, a.prompt_index, fault) = (p.campaign_id, p.prompt_index, 'prompt')))sql"},
    {"a sound host waits out no back-off once some prompt has succeeded", R"sql(
      SELECT 1 FROM hosts h JOIN attempts a USING (campaign_id)
      WHERE h.host <> 'bad' AND failures >= 3 AND outcome = 'done' AND ended_at < failed_at)sql"},
    {"pre-emption costs no attempt", R"sql(
      SELECT 1 FROM attempts WHERE fault = 'prompt' AND error LIKE '%pre-empted%')sql"},
}};

constexpr std::array<Invariant, 3> outcomes = {{
    {"every bad prompt has failed, with a reason", R"sql(
      SELECT 1 FROM prompts WHERE prompt <> 'good' AND (state <> 'failed' OR error IS NULL))sql"},
    // The rules cannot tell a prompt that kills its job from one whose jobs happen to vanish, nor a bad host from bad
    // prompts before it has failed enough of them.
    {"a good prompt fails only if it was alone on a lost worker, or on a host that was never excluded", R"sql(
      SELECT 1 FROM prompts p JOIN attempts a USING (campaign_id, prompt_index)
      WHERE prompt = 'good' AND state <> 'done' AND fault = 'prompt' AND a.error NOT LIKE 'this prompt ran alone%'
        AND NOT (host = 'bad' AND in_doubt))sql"},
    {"a good prompt that is not done has used up its attempts", R"sql(
      SELECT 1 FROM prompts JOIN campaigns c ON c.id = campaign_id WHERE state <> 'done' AND failures < json_extract(spec, '$.max_attempts'))sql"},
}};

}  // namespace

std::string check_safety(Database& db, std::map<std::pair<CampaignId, std::int64_t>, std::string>& seen) {
  std::size_t count = 0;
  for (Rows rows = db.query("SELECT campaign_id, prompt_index, text FROM results"); rows.next(); ++count) {
    const std::string text = rows.text("text");
    if (seen.try_emplace({rows.integer("campaign_id"), rows.integer("prompt_index")}, text).first->second != text)
      return "a result has changed";
  }
  return count < seen.size() ? "a result has gone" : first_breach(db, safety);
}

std::string check_outcomes(Database& db) { return first_breach(db, outcomes); }

}  // namespace promptherd::sim
