#include "server/api/replies.hpp"

#include <algorithm>
#include <cmath>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "server/api/hook_routes.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/fleet/waiting.hpp"
#include "server/hooks/hooks.hpp"
#include "server/metrics/views.hpp"

namespace promptherd::api {

std::int64_t read_id(const std::string& text, char initial, std::string_view noun) {
  const auto id = text.starts_with(initial) ? parse_label(initial, text) : parse_integer(text);
  if (!id) fail(ErrorKind::not_found, "there is no {} '{}'. Its id looks like {}3.", noun, shorten(text, 60), initial);
  return *id;
}

std::string choice_in(const http::Request& request, std::string_view name, const std::vector<std::string>& choices) {
  std::string value = request.option(name);
  if (!value.empty() && std::ranges::find(choices, value) == choices.end()) {
    refuse("'{}' cannot be '{}'. {}", name, shorten(value, 60), suggest(value, choices));
  }
  return value;
}

Paging::Paging(const http::Request& request, std::int64_t start)
    : cursor(request.integer_option("cursor", 0, INT64_MAX).value_or(start)),
      limit(request.integer_option("limit", 1, 1000).value_or(100)) {}

Page fill_page(Rows& rows, std::string_view key, std::int64_t limit, const std::function<Json(const Rows&)>& view) {
  Page page;
  while (!page.next && rows.next()) {
    Json item = view(rows);
    if (item.is_null()) continue;
    if (std::ssize(page.items) == limit) {
      page.next = rows.integer(key);
    } else {
      page.items.push_back(std::move(item));
    }
  }
  return page;
}

http::Response page_response(Page page) {
  Json reply;
  reply["items"] = std::move(page.items);
  reply["next_cursor"] = page.next ? Json(std::to_string(*page.next)) : Json();
  return http::json_response(reply);
}

http::Response file_response(const fs::path& path, std::string content_type, std::int64_t offset) {
  auto file = std::make_shared<File>(path, O_RDONLY);
  const std::int64_t size = file->size();
  const std::int64_t start = std::clamp<std::int64_t>(offset < 0 ? size + offset : offset, 0, size);
  file->seek(start);
  // Engines write these bytes, so a browser must not run them.
  return {.content_type = std::move(content_type),
          .headers = {{"Content-Security-Policy", "sandbox; default-src 'none'"}},
          .stream = [file, left = size - start]() mutable {
            std::string piece =
                left > 0 ? file->read(static_cast<std::size_t>(std::min<std::int64_t>(left, 1 << 20))) : "";
            left -= std::ssize(piece);
            return piece;
          }};
}

http::Response log_response(const fs::path& path, const http::Request& request) {
  const std::int64_t offset = request.integer_option("offset", -INT64_MAX, INT64_MAX).value_or(0);
  const std::string type = "text/plain; charset=utf-8";
  return fs::exists(path) ? file_response(path, type, offset) : http::Response{.content_type = type};
}

Json view_counts(const Counts& counts) {
  return {{"total", counts.total()}, {"pending", counts.pending}, {"running", counts.running},
          {"done", counts.done},     {"failed", counts.failed},   {"cancelled", counts.cancelled}};
}

Json view_campaign(Services& services, Database& db, const Campaign& campaign) {
  Standing standing = standing_of(db, campaign, *services.config.current(), services.fleet);
  if (const std::string fault = services.storage_alarm.reason(); !fault.empty() && standing.state == "active") {
    standing.waiting = "the server's storage fails, so workers keep their results until it is mended: " + fault;
  }
  const CampaignSpec& spec = campaign.spec;
  Json excluded = Json::array();
  for (const HostStanding& host : host_standings(db, campaign.id)) {
    if (!host.is_excluded()) continue;
    excluded.push_back({{"host", host.host},
                        {"reason", host.exclusion.reason},
                        {"next_try_at", format_time(host.exclusion.next_try())}});
  }
  const auto rate = campaign.pace.per_second();
  const auto left = static_cast<double>(campaign.counts.unfinished());
  return {{"id", campaign_label(campaign.id)},
          {"name", spec.name},
          {"state", standing.state},
          {"counts", view_counts(campaign.counts)},
          {"rate", rate ? Json(*rate) : Json()},
          {"seconds_left", rate && standing.state == "active" ? Json(std::llround(left / *rate)) : Json()},
          {"waiting", text_or_json_null(standing.waiting)},
          {"next_try_at", standing.next_try ? Json(format_time(*standing.next_try)) : Json()},
          {"workers", workers_on(db, campaign.id)},
          {"excluded_hosts", excluded},
          {"energy", view_campaign_energy(db, campaign.id)},
          {"model", text_or_json_null(spec.model)},
          {"revision", text_or_json_null(spec.revision)},
          {"command", text_or_json_null(spec.outputs.empty() ? spec.command : "")},
          {"script", text_or_json_null(spec.outputs.empty() ? "" : spec.command)},
          {"outputs", text_or_json_null(spec.outputs)},
          {"cwd", spec.command.empty() ? Json() : Json(spec.folder)},
          {"params", spec.params},
          {"pools", spec.pools},
          {"seed", spec.seed},
          {"chunk_size", spec.chunk_size ? Json(*spec.chunk_size) : Json()},
          {"max_attempts", spec.max_attempts},
          {"prompt_timeout", in_seconds(spec.prompt_timeout)},
          {"load_timeout", in_seconds(spec.load_timeout)},
          {"notify", view_hooks(db, campaign.id)},
          {"created_at", format_time(campaign.created_at)},
          {"progressed_at", format_time(campaign.progressed_at)}};
}

http::Response campaign_response(Services& services, CampaignId id, int status) {
  return http::json_response(
      services.store.read([&](Database& db) { return view_campaign(services, db, load_campaign(db, id)); }), status);
}

void announce_work(Services& services, CampaignId id) {
  services.store.write([&](Database& db) {
    for (const std::string& pool : load_campaign(db, id).spec.pools) clear_trouble(db, pool);
    forget_block(db, id);
  });
  services.fleet.wake();
}

}  // namespace promptherd::api
