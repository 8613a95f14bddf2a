#include "server/fleet/accountant.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "server/campaigns/allocation.hpp"

namespace promptherd {
namespace {

Json json_of(const Accounting& accounting) {
  const auto figure = [](std::optional<double> value) {
    if (!value) return Json();
    return *value == std::floor(*value) ? Json(std::llround(*value)) : Json(*value);
  };
  return {{"state", accounting.state},
          {"host", text_or_json_null(accounting.host)},
          {"exit_code", figure(accounting.exit_code)},
          {"wall_seconds", figure(accounting.wall_seconds)},
          {"cpu_seconds", figure(accounting.cpu_seconds)},
          {"max_memory_bytes", figure(accounting.max_memory_bytes)},
          {"gpu", accounting.gpu},
          {"fields", accounting.fields}};
}

}  // namespace

void Accountant::pass() const {
  // After 2 s, 20 s and 128 s: Grid Engine writes its records every 15 s.
  constexpr std::string_view sql = R"sql(
    SELECT id FROM jobs
    WHERE accounting IS NULL AND accounting_tries < 3 AND scheduler_id IS NOT NULL AND scheduler <> 'local'
      AND ended_at + CASE accounting_tries WHEN 0 THEN 2000 WHEN 1 THEN 20000 ELSE 128000 END < ?1
    ORDER BY id DESC LIMIT 1)sql";
  if (const auto id = context_.store.read([&](Database& db) { return db.integer(sql, {context_.clock()}); })) {
    context_.store.write(
        [&](Database& db) { db.run("UPDATE jobs SET accounting_tries = accounting_tries + 1 WHERE id = ?1", {*id}); });
    fetch(*id);
  }
}

void Accountant::fetch(JobId id) const {
  std::string scheduler;
  JobHandle job;
  context_.store.read([&](Database& db) {
    Rows row = db.query(
        "SELECT * FROM jobs WHERE id = ?1 AND ended_at IS NOT NULL AND accounting IS NULL AND scheduler_id IS NOT NULL",
        {id});
    if (!row.next()) return;
    scheduler = row.text("scheduler");
    job = {row.text("name"), row.text("scheduler_id"), row.text_or_empty("cluster"), context_.files.folder_of(id)};
  });
  if (scheduler.empty()) return;
  std::optional<Accounting> accounting;
  try {
    accounting = scheduler_named_(scheduler).account(job);
  } catch (const Error&) {
    return;  // Many sites keep none, or do not show it to users.
  }
  if (!accounting) return;
  context_.store.write([&](Database& db) {
    db.run("UPDATE jobs SET accounting = ?2 WHERE id = ?1", {id, dump_json(json_of(*accounting))});
    settle_job(db, id);
  });
}

}  // namespace promptherd
