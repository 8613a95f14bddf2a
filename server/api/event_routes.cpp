// The route that tells of changes as server-sent events.
#include "common/base/error.hpp"
#include "server/api/authorize.hpp"
#include "server/api/campaign_view.hpp"
#include "server/api/dashboard.hpp"
#include "server/campaigns/redaction.hpp"

namespace promptherd::api {
namespace {

void add_list(Services& services, const std::string& route, const char* kind, const char* key, bool read_only,
              Snapshot& snapshot) {
  try {
    const Json page = Json::parse(get_within(services, "/api/v1" + route, read_only).body);
    for (const Json& item : page.at("items")) snapshot[{kind, item.at(key)}] = dump_json(item);
  } catch (const Error& error) {
    // A mistake in promptherd.toml costs the pools, and not the campaigns too.
    snapshot[{"problem", kind}] = dump_json({{"id", kind}, {"detail", error.what()}});
  }
}

Snapshot take_snapshot(Services& services, bool read_only) {
  Snapshot snapshot;
  services.store.read([&](Database& db) {
    for (const Campaign& campaign : unfinished_campaigns(db)) {
      Json view = view_campaign(services, db, campaign);
      if (read_only) redact(view);
      snapshot[{"campaign", campaign_label(campaign.id)}] = dump_json(view);
    }
    snapshot[{"totals", ""}] = dump_json(total_campaigns(db, all_campaigns(services)));
  });
  add_list(services, "/campaigns?limit=50", "campaign", "id", read_only, snapshot);
  add_list(services, "/pools?limit=1000", "pool", "name", read_only, snapshot);
  add_list(services, "/jobs?limit=50", "job", "id", read_only, snapshot);
  add_list(services, "/jobs?state=live&limit=1000", "job", "id", read_only, snapshot);
  return snapshot;
}

std::string event(std::string_view name, std::string_view data) {
  return fmt::format("event: {}\ndata: {}\n\n", name, data);
}

std::string changes_between(const Snapshot& before, const Snapshot& after) {
  std::string events;
  for (const auto& [key, data] : after) {
    if (const auto known = before.find(key); known == before.end() || known->second != data)
      events += event(key.first, data);
  }
  for (const auto& [key, data] : before) {
    if (!after.contains(key)) events += event("gone", dump_json({{"kind", key.first}, {"id", key.second}}));
  }
  return events;
}

// One client's stream. It ends by throwing.
class EventStream {
 public:
  EventStream(Services& services, const Request& request)
      : services_(&services), credentials_{.headers = request.headers, .read_only = request.read_only} {}

  std::string operator()() {
    if (!role_of(*services_, credentials_)) fail(ErrorKind::unauthorized, "the token was replaced.");
    if (services_->lifetime.ending() == Lifetime::Ending::at_once) fail(ErrorKind::unavailable, "the server stops.");
    // A browser drops the stream while its tab is hidden.
    if (!credentials_.header(session_header).empty()) services_->lifetime.hold(code_lifetime);

    const auto now = services_->dashboard.snapshot.get(credentials_.read_only ? "reader" : "owner", Keep::briefly, [&] {
      return take_snapshot(*services_, credentials_.read_only);
    });
    const std::string events = now == sent_ ? "" : changes_between(*sent_, *now);
    sent_ = now;
    if (events.empty() && Stopwatch::now() < next_tick_) return "";
    next_tick_ = Stopwatch::now() + 5s;
    return events + event("tick", dump_json({{"time", format_time(wall_clock())}}));
  }

 private:
  Services* services_;
  Request credentials_;
  std::shared_ptr<const Snapshot> sent_ = std::make_shared<Snapshot>();
  Stopwatch::time_point next_tick_;
};

Response stream_events(Services& services, const Request& request) {
  return {.content_type = "text/event-stream",
          .headers = {{"X-Accel-Buffering", "no"}},  // Or nginx would hold the events back.
          .stream = EventStream(services, request),
          .interval = 500ms};
}

}  // namespace

void add_event_routes(RouteTable& table) { table.add("GET", "/events", stream_events); }

}  // namespace promptherd::api
