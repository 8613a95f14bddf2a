#include "cli/doctor/probe.hpp"

#include <algorithm>

#include "cli/campaigns/campaign.hpp"
#include "cli/show/output.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/wire/ids.hpp"

namespace promptherd::cli {
namespace {

constexpr std::string_view script =
#include "probe.inc"
    ;

std::int64_t number_of(const Json& job) { return parse_label('j', text_of(job, "id")).value_or(0); }

}  // namespace

Probe::Probe(Connection& connection, Json pool, const std::vector<std::string>& inputs, const std::string& engine)
    : connection_(connection), pool_(std::move(pool)), pool_name_(text_of(pool_, "name")) {
  // As one word, since the server takes each word that names a file in the folder for an input.
  const Json body = {{"name", "doctor"},
                     {"command", "exec /bin/sh -c " + shell_quote(script)},
                     {"inputs", inputs},
                     {"cwd", fs::current_path().string()},
                     {"pool", pool_name_},
                     {"max_attempts", 1},
                     {"load_timeout", "1d"},
                     {"prompts", {"probe"}},
                     {"params", {{"engine", engine}}}};
  submission_ = {.method = "POST",
                 .target = api_target("/campaigns"),
                 .body = dump_json(body),
                 .headers = {{"Idempotency-Key", "doctor-" + random_hex(16)}},
                 .patience = 1h};  // The server reads the files of a model that is not from the Hub.
}

Probe::~Probe() {
  try {
    withdraw();
  } catch (const std::exception&) {
    note("The campaign 'doctor' may be left. {} removes it.", connection_.hint("delete doctor --force"));
  }
}

void Probe::submit() {
  for (const Json& job : get_items(connection_, "/jobs", {}, 1)) last_old_job_ = number_of(job);
  connection_.keep_awake();
  may_exist_ = true;
  try {
    route_ = Campaign(call(connection_, submission_)).route();
  } catch (const ServerLost&) {
    throw;
  } catch (const Error&) {
    may_exist_ = false;
    throw;
  }
}

void Probe::withdraw() {
  if (!may_exist_) return;
  try {
    // An interrupted submission may still be under way. Its repeat ends with the same campaign.
    if (route_.empty()) route_ = Campaign(call(connection_, submission_)).route();
    call(connection_, {.method = "DELETE", .target = api_target(route_)});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::bad_input) throw;
  }
  may_exist_ = false;
}

bool Probe::is_new(const Json& job) const { return number_of(job) > last_old_job_; }

// A job carries no prompts, so which one is the probe's is certain only once it has been handed the prompt.
Json Probe::choose_job(const Json& attempt) {
  if (!attempt.is_null()) return get(connection_, "/jobs/" + text_of(attempt, "job"));
  Json chosen;
  for (const Json& job : get_items(connection_, "/jobs", {{"pool", pool_name_}}, 100)) {
    const bool has_ended = find_member(job, "ended_at") != nullptr;
    const bool served_others = has_ended && job.value("prompts", 0) > 0;
    if (is_new(job) ? !served_others : !has_ended && chosen.is_null()) chosen = job;
  }
  return chosen;
}

ProbeStatus Probe::look() {
  const Campaign campaign(get(connection_, route_));
  ProbeStatus now{.pool = pool_, .waiting = campaign.waiting};
  for (const Json& chunk : get_items(connection_, route_ + "/chunks")) {
    if (!chunk.at("attempts").empty()) now.attempt = chunk.at("attempts").front();
  }
  if (campaign.is_finished()) now.result = get(connection_, route_ + "/prompts/0");
  // Before the jobs, so that trouble which comes of a job is never seen without that job.
  for (const Json& pool : get_items(connection_, "/pools")) {
    if (text_of(pool, "name") == pool_name_) now.pool = pool;
  }
  now.job = choose_job(now.attempt);
  if (now.job.is_null()) return now;
  now.job_is_new = is_new(now.job);

  // The log comes first, so that a worker which complained and then got through is not taken for lost.
  const std::string id = text_of(now.job, "id");
  if (now.job.at("hosts").empty() || find_member(now.job, "ended_at") != nullptr)
    now.log = send(connection_, {.target = api_target("/jobs/" + id + "/log", {{"offset", "-4000"}})});
  const auto is_wanted = [&](const Json& worker) {
    return now.attempt.is_null() ? text_of(worker, "job") == id : worker.at("id") == now.attempt.at("worker");
  };
  for (const Json& worker : get_items(connection_, "/workers", {}, 1000)) {
    if (is_wanted(worker)) now.worker = worker;
  }
  return now;
}

bool Probe::is_pool_wanted() {
  return std::ranges::any_of(get_items(connection_, "/campaigns", {{"state", "active"}}),
                             [&](const Json& campaign) { return is_listed(Json(pool_name_), campaign.at("pools")); });
}

std::vector<std::string> Probe::await_jobs(Duration patience) {
  const bool keeps_workers = !get(connection_, "/server").value("on_demand", false);
  for (const auto start = Stopwatch::now();; connection_.interrupts().sleep(200ms)) {
    std::vector<std::string> left;
    bool is_ending = false;
    for (const Json& job : get_items(connection_, "/jobs", {{"pool", pool_name_}, {"state", "live"}})) {
      if (!is_new(job)) continue;
      left.push_back(text_of(job, "id"));
      is_ending |= !keeps_workers || job.at("hosts").empty();
    }
    if (left.empty() || is_pool_wanted()) return {};
    if (!is_ending || elapsed_since(start) >= patience) return left;
    show_passing_line(fmt::format("waiting for job {} to end", left.front()));
  }
}

}  // namespace promptherd::cli
