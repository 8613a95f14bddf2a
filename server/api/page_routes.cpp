// Routes that send the dashboard's own files.
#include <algorithm>

#include "common/base/error.hpp"
#include "server/api/routes.hpp"
#include "server/dashboard/page_files.hpp"

namespace promptherd::api {
namespace {

// Results reach the page as blobs. With trusted types and no policy, no text can become markup even by mistake.
constexpr const char* policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

Response send_file(const Request& request, const std::string& path, const char* caching) {
  const auto file = std::ranges::find(page_files(), path, &PageFile::path);
  if (file == page_files().end())
    fail(ErrorKind::not_found, "the dashboard has no file '{}'. Reload the page.", shorten(path, 200));
  const bool gzip = !file->gzipped.empty() && contains(request.header("accept-encoding"), "gzip");
  Response response{200,
                    std::string(file->content_type),
                    std::string(gzip ? file->gzipped : file->bytes),
                    {{"Cache-Control", caching},
                     {"Content-Security-Policy", policy},
                     {"Referrer-Policy", "same-origin"},
                     {"Vary", "Accept-Encoding"}}};
  if (gzip) response.headers["Content-Encoding"] = "gzip";
  return response;
}

Response send_page(Services&, const Request& request) {
  if (!page_files().empty()) return send_file(request, "index.html", "no-cache");
  return {
      200, "text/plain; charset=utf-8",
      "This promptherd was built without its dashboard. `./run build` includes it; plain CMake needs Node.js 22.12\n"
      "or later, npm, and -DPROMPTHERD_DASHBOARD=ON. The command line and the API work as usual.\n"};
}

Response send_asset(Services&, const Request& request) {
  return send_file(request, "assets/" + request.path.at("name"), "max-age=31536000, immutable");
}

}  // namespace

void add_page_routes(RouteTable& table) {
  table.add_at("GET", "/", http::Access::open, send_page);
  table.add_at("GET", "/assets/{name}", http::Access::open, send_asset);
}

}  // namespace promptherd::api
