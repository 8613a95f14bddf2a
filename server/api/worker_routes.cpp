// The routes of common/wire/worker_protocol.hpp and file_group.hpp.
#include <algorithm>

#include "common/base/denial.hpp"
#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "common/wire/file_group.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/reports.hpp"
#include "server/campaigns/workers.hpp"
#include "server/fleet/heartbeat.hpp"
#include "server/fleet/jobs.hpp"
#include "server/metrics/record.hpp"

namespace promptherd::api {
namespace {

constexpr std::size_t max_file_name_bytes = 240;  // It is exported with its index in front.

template <class Message>
Response message_response(const Message& message) {
  return {200, "application/json", wire::encode(message)};
}

Response welcome(Services& services, const Request& request) try {
  const auto registration = wire::decode<wire::Registration>(request.body);
  const WorkerId id =
      services.store.write([&](Database& db) { return admit_worker(db, request.job, registration, wall_clock()); });
  log::info("worker {} of job {} called", worker_label(id), job_label(request.job));
  return message_response(wire::Welcome{id});
} catch (const Error& error) {
  if (error.kind() == ErrorKind::bad_input)
    services.store.write([&](Database& db) { note_refusal(db, request.job, error.what()); });
  throw;
}

// Empty if every file is on disk, and has a name that can be exported.
std::string fault_in_files(const Services& services, wire::Report& report) {
  std::set<std::string> names;
  for (wire::ResultFile& file : report.result.files) {
    const std::string shown = shorten(file.name, 100);
    std::ranges::replace_if(file.name, [](unsigned char c) { return c == '/' || c < ' '; }, '_');
    if (file.name.size() > max_file_name_bytes) return fmt::format("the name of the file '{}' is too long", shown);
    if (!names.insert(file.name).second) return fmt::format("two files are called '{}'", shown);
    if (!services.result_files.has(report.campaign, report.index, file))
      return fmt::format("the file '{}' did not reach the server", shown);
  }
  return "";
}

// A call that the server holds until there is work for it.
struct HeldCall {
  JobId job = 0;
  std::shared_ptr<const wire::SyncRequest> request;
  Stopwatch::time_point start;
  Duration patience{};
  wire::SyncReply reply{};  // For when its time is up.
};

// No one is about to give a server that ends with its work any more of it.
bool is_dismissed(const Services& services, const Prospects& prospects) {
  return !prospects.pool_has_work && (services.on_demand || prospects.budget_spent);
}

Response answer_sync(Services& services, HeldCall call);

// Thousands may wake at once, so each looks before it writes.
Response hold(Services& services, const HeldCall& call, const Prospects& prospects, std::uint64_t seen) {
  const Duration left = call.patience - elapsed_since(call.start);
  if (left <= 0s) return message_response(call.reply);
  // Nothing signals when the pause after a failed load is over.
  return http::wait_for(prospects.prompts_wait ? std::min<Duration>(left, 1s) : left, seen, [&services, call] {
    const std::uint64_t count = services.changes.count();
    const Prospects now = services.store.read(prospects_of, call.job);
    const bool has_news = now.prompts_wait || now.job_cancelled || is_dismissed(services, now);
    return has_news ? answer_sync(services, call) : hold(services, call, now, count);
  });
}

Response answer_sync(Services& services, HeldCall call) {
  const wire::SyncRequest& request = *call.request;
  const auto config = services.config.current();
  const std::uint64_t seen = services.changes.count();
  Duration heartbeat{};
  SyncOutcome outcome = services.store.write([&](Database& db) {
    const TimePoint now = wall_clock();
    SyncOutcome synced = sync_worker(db, call.job, request, now);
    if (request.usage) record_usage(db, call.job, request.worker, *request.usage, now);
    for (const wire::Usage& other : request.other_gpus) record_usage(db, call.job, request.worker, other, now);
    heartbeat = heartbeat_among(count_running_workers(db), *config);
    return synced;
  });
  if (outcome.newsworthy) services.changes.raise();

  wire::SyncReply& reply = call.reply = std::move(outcome.reply);
  reply.heartbeat_ms = heartbeat.count();
  const bool idle = request.held.empty() && request.leaving.empty() && reply.leases.empty() && reply.stop.empty();
  if (idle && is_dismissed(services, outcome.prospects))
    reply.stop = outcome.prospects.budget_spent ? "its campaign has spent its budget" : "there is no work left";
  if (!idle || !reply.stop.empty() || !request.reports.empty() || !request.releases.empty() || request.want <= 0)
    return message_response(reply);

  const auto pool = config->pools.find(outcome.pool);
  const Duration stay = pool == config->pools.end() ? heartbeat : pool->second.idle_timeout - Duration(request.idle_ms);
  call.patience = std::clamp<Duration>(stay, 50ms, heartbeat);
  return hold(services, call, outcome.prospects, seen);
}

Response sync(Services& services, const Request& request) {
  auto call = std::make_shared<wire::SyncRequest>(wire::decode<wire::SyncRequest>(request.body));
  for (wire::Report& report : call->reports) {
    if (report.outcome != wire::Outcome::done) continue;
    report.error = fault_in_files(services, report);
    if (report.error.empty()) continue;
    expect_no_outage(services.home.folder);  // Then the file may well be there.
    report.outcome = wire::Outcome::failed;
  }
  if (call->engine) services.submissions.versions().check_for_worker(*call);
  return answer_sync(services, {request.job, call, Stopwatch::now()});
}

http::Receiver receive_file(Services& services, const Request& request) {
  const LeaseId lease = parse_integer(request.path.at("lease")).value_or(0);
  const std::int64_t index = parse_integer(request.path.at("index")).value_or(-1);
  const auto campaign = services.store.read(campaign_awaiting, request.job, lease, index);
  if (!campaign) {
    // A worker that is refused a file drops the report, and that of a control is wanted.
    const auto record = services.store.read(find_lease, lease, request.job);
    if (record && record->control) return {[](std::string_view) {}, [] { return Response{.status = 204}; }};
    fail(ErrorKind::conflict, "this prompt no longer waits for a result.");
  }
  return receive_result_file(services, *campaign, index, request.path.at("sha256"));
}

Response receive_file_group(Services& services, const Request& request) {
  const std::vector<wire::GroupedFile> files = wire::decode_file_group(request.body);
  std::vector<ArrivedFile> wanted;
  Json stored = Json::array();
  services.store.read([&](Database& db) {
    for (const wire::GroupedFile& file : files) {
      const auto campaign = campaign_awaiting(db, request.job, file.lease, file.index);
      stored.push_back(campaign.has_value());
      if (campaign)
        wanted.push_back({services.result_files.path_of(*campaign, file.index, file.sha256), file.sha256, file.bytes});
    }
  });
  store_together(wanted);
  return http::json_response({{"stored", stored}});
}

Response receive_log(Services& services, const Request& request) {
  const std::int64_t offset = request.integer_option("offset", 0, INT64_MAX).value_or(0);
  return http::json_response({{"size", services.fleet.files().store_log(request.job, offset, request.body)}});
}

}  // namespace

void add_worker_routes(RouteTable& table) {
  table.add("POST", "/worker/register", welcome);
  table.add("POST", "/worker/sync", sync);
  table.add("POST", "/worker/files", receive_file_group);
  table.add("PUT", "/worker/leases/{lease}/prompts/{index}/files/{sha256}", receive_file);
  table.add("PUT", "/worker/log", receive_log, {"offset"});
}

}  // namespace promptherd::api
