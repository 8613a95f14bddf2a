// Routes that send the files which go with prompts.
#include <fcntl.h>

#include "common/base/error.hpp"
#include "server/api/dashboard.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/leases.hpp"
#include "server/intake/pictures.hpp"

namespace promptherd::api {
namespace {

Response attachment_response(Services& services, CampaignId campaign, const Request& request) {
  const fs::path path = services.result_files.attachment_of(campaign, request.path.at("sha256"));
  if (!fs::exists(path))
    fail(ErrorKind::not_found, "{} has no such attachment. If its files were removed from the home, submit it again.",
         campaign_label(campaign));
  if (is_true_in(request, "thumbnail"))
    return thumbnail_response(services, request, path, request.path.at("sha256"), "the attachment");
  // Only what a browser shows without running it gets a type of its own.
  static const std::map<std::string_view, std::string> types = {
      {".png", "image/png"}, {".jpg", "image/jpeg"}, {".webp", "image/webp"}, {".gif", "image/gif"}};
  const auto type = types.find(picture_ending(File(path, O_RDONLY).read(16)));
  return file_response(path, type == types.end() ? "application/octet-stream" : type->second);
}

Response send_attachment(Services& services, const Request& request) {
  return attachment_response(services, services.store.read(load_campaign, campaign_in(request)).id, request);
}

Response send_attachment_to_worker(Services& services, const Request& request) {
  const auto lease = services.store.read(find_lease, parse_integer(request.path.at("lease")).value_or(0), request.job);
  if (!lease) fail(ErrorKind::not_found, "this job has no such lease.");
  return attachment_response(services, lease->campaign, request);
}

}  // namespace

void add_attachment_routes(RouteTable& table) {
  // A path in a file of prompts may have named anything that the owner can read.
  table.add_at("GET", "/api/v1/campaigns/{id}/attachments/{sha256}", http::Access::owner, send_attachment,
               {"thumbnail"});
  table.add("GET", "/worker/leases/{lease}/attachments/{sha256}", send_attachment_to_worker);
}

}  // namespace promptherd::api
