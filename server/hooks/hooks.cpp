#include "server/hooks/hooks.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/units.hpp"
#include "server/hooks/senders.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_target_bytes = 100'000;  // Linux limits an argument to 128 KiB.

// The messages do not quote it, since it may be a secret.
std::string target_in(const Json& notify, std::string_view key) {
  const Json* value = find_member(notify, key);
  if (value == nullptr) return "";
  if (!value->is_string()) refuse("'notify.{}' must be text.", key);
  std::string text = value->get<std::string>();
  expect_filled(trim(text), mention(fmt::format("notify.{}", key)));
  if (text.size() > max_target_bytes)
    refuse("'notify.{}' is longer than {}. Shorten it.", key, format_bytes(max_target_bytes));
  return text;
}

// Chat services show the key "text" of whatever is posted to them.
std::string headline(const Event& event, const Json& view) {
  const Json& counts = view.at("counts");
  std::string text = fmt::format("Campaign {} ({}) {}: {}/{} done", view.value("id", ""), view.value("name", ""),
                                 event.name == "ended" ? "has ended" : "is blocked", event.done,
                                 counts.at("total").get<std::int64_t>());
  for (const char* state : {"failed", "cancelled"}) {
    if (counts.at(state) != 0) text += fmt::format(", {} {}", counts.at(state).get<std::int64_t>(), state);
  }
  return text + '.';
}

}  // namespace

std::optional<Hooks> read_hooks(const Json& body, const fs::path& folder) {
  const Json* notify = find_member(body, "notify");
  if (notify == nullptr) return std::nullopt;
  if (!notify->is_object()) refuse(R"('notify' must be an object such as {{"command": "..."}} or {{"url": "..."}}.)");
  expect_keys(*notify, "'notify'", {"command", "url", "timeout", "max_attempts"});
  Hooks hooks{target_in(*notify, "command"), target_in(*notify, "url"), folder};
  if (hooks.command.empty() && hooks.url.empty()) refuse("a hook needs <<@notify.command>> or <<@notify.url>>.");
  if (!hooks.url.empty() && !is_web_address(hooks.url))
    refuse("<<@notify.url>> is no web address. Write it like https://example.org/hook.");
  if (const Json* value = find_member(*notify, "timeout"))
    hooks.timeout = expect_duration(*value, "'notify.timeout'", 100ms);
  if (hooks.timeout > 24h) refuse("'notify.timeout' is longer than 24h. Let the command submit a job for long work.");
  if (const Json* value = find_member(*notify, "max_attempts"))
    hooks.max_attempts = expect_integer(*value, "'notify.max_attempts'", 1, 20);
  return hooks;
}

void set_hooks(Database& db, CampaignId id, const std::optional<Hooks>& hooks) {
  if (!hooks) {
    db.run("DELETE FROM hooks WHERE campaign_id = ?1", {id});
    return;
  }
  db.run(R"sql(
    INSERT INTO hooks (campaign_id, command, url, folder, timeout_ms, max_attempts) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
    ON CONFLICT DO UPDATE SET command = ?2, url = ?3, folder = ?4, timeout_ms = ?5, max_attempts = ?6)sql",
         {id, text_or_null(hooks->command), text_or_null(hooks->url), hooks->folder.native(), hooks->timeout,
          hooks->max_attempts});
}

std::optional<Hooks> load_hooks(Database& db, CampaignId id) {
  Rows row = db.query("SELECT * FROM hooks WHERE campaign_id = ?1", {id});
  if (!row.next()) return std::nullopt;
  return Hooks{row.text_or_empty("command"), row.text_or_empty("url"), row.text("folder"),
               Duration(row.integer("timeout_ms")), row.integer("max_attempts")};
}

std::vector<CampaignId> armed_campaigns(Database& db) {
  return db.integers("SELECT campaign_id FROM hooks WHERE NOT ended");
}

std::optional<Event> due_event(Database& db, const Campaign& campaign, std::string_view state) {
  Rows row = db.query("SELECT events, blocked_with IS ?2 AS is_known FROM hooks WHERE campaign_id = ?1 AND NOT ended",
                      {campaign.id, campaign.counts.done});
  if (!row.next()) return std::nullopt;
  const bool has_ended = campaign.counts.unfinished() == 0;
  if (!has_ended && (state != "blocked" || row.flag("is_known"))) return std::nullopt;
  return Event{has_ended ? "ended" : "blocked", row.integer("events"), campaign.counts.done};
}

void note_event(Database& db, CampaignId id, const Event& event, const Json& view, TimePoint now) {
  // The campaign may have been given more work since it was seen to end.
  constexpr std::string_view count_sql = R"sql(
    UPDATE hooks SET events = events + 1, blocked_with = iif(?3, NULL, ?4),
                     ended = ?3 AND (SELECT pending + running = 0 FROM campaigns WHERE id = ?1)
    WHERE campaign_id = ?1 AND events = ?2)sql";
  if (db.run(count_sql, {id, event.number, event.name == "ended", event.done}) == 0) return;
  const std::string event_id = "evt_" + random_hex(12);
  const Json payload = {{"id", event_id},
                        {"event", event.name},
                        {"created_at", format_time(now)},
                        {"text", headline(event, view)},
                        {"campaign", view}};
  for (const char* kind : {"command", "url"}) {
    db.run(R"sql(
      INSERT INTO deliveries (campaign_id, event_id, event, payload, kind, target, folder, timeout_ms, max_attempts,
                              created_at, next_try_at)
      SELECT ?1, ?2, ?3, ?4, ?5, iif(?5 = 'url', url, command) AS target, folder, timeout_ms, max_attempts, ?6, ?6
      FROM hooks WHERE campaign_id = ?1 AND target IS NOT NULL)sql",
           {id, event_id, event.name, dump_json(payload), kind, now});
  }
}

void forget_block(Database& db, CampaignId id) {
  db.run("UPDATE hooks SET blocked_with = NULL WHERE campaign_id = ?1", {id});
}

bool has_hook_work(Database& db) {
  return db.has_row(R"sql(
    SELECT 1 FROM deliveries WHERE state = 'pending' UNION ALL
    SELECT 1 FROM hooks JOIN campaigns ON id = campaign_id WHERE NOT ended AND pending + running = 0)sql");
}

Json view_deliveries(Database& db, CampaignId id, bool with_output) {
  Json deliveries = Json::array();
  for (Rows rows = db.query("SELECT * FROM deliveries WHERE campaign_id = ?1 ORDER BY id DESC LIMIT 10", {id});
       rows.next();) {
    Json& view =
        deliveries.emplace_back(rows.object({"event_id", "event", "state", "attempts", "error", "created_at"}));
    view["hook"] = rows.text("kind");
    view["next_try_at"] = rows.text("state") == "pending" ? rows.json_time("next_try_at") : Json();
    if (with_output) view["output"] = rows.json_text("output");
  }
  return deliveries;
}

Json view_hooks(Database& db, CampaignId id) {
  const auto hooks = load_hooks(db, id);
  if (!hooks) return {};
  Json kinds = Json::array();
  if (!hooks->command.empty()) kinds.push_back("command");
  if (!hooks->url.empty()) kinds.push_back("url");
  return {{"hooks", kinds}, {"deliveries", view_deliveries(db, id, false)}};
}

}  // namespace promptherd
