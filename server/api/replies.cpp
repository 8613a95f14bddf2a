#include "server/api/replies.hpp"

#include <algorithm>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/client/http_client.hpp"

namespace promptherd::api {

std::int64_t read_id(const std::string& text, char initial, std::string_view noun) {
  const auto id = text.starts_with(initial) ? parse_label(initial, text) : parse_integer(text);
  if (!id) fail(ErrorKind::not_found, "there is no {} '{}'. Its id looks like {}3.", noun, shorten(text, 60), initial);
  return *id;
}

std::string choice_in(const Request& request, std::string_view name, const std::vector<std::string>& choices) {
  std::string value = request.option(name);
  if (!value.empty()) expect_choice(value, fmt::format("'{}'", name), choices, name);
  return value;
}

PageRange range_in(const Request& request, std::int64_t start) {
  return {request.integer_option("cursor", 0, INT64_MAX).value_or(start),
          request.integer_option("limit", 1, 1000).value_or(100)};
}

Page page_of(const Json& items, const PageRange& paging) {
  const std::int64_t first = std::min<std::int64_t>(paging.cursor, std::ssize(items));
  const std::int64_t end = std::min<std::int64_t>(first + paging.limit, std::ssize(items));
  return {Json::array_t(items.begin() + first, items.begin() + end),
          end < std::ssize(items) ? std::optional(end) : std::nullopt};
}

Response page_response(Page page) {
  Json reply;
  reply["items"] = std::move(page.items);
  reply["next_cursor"] = page.next ? Json(std::to_string(*page.next)) : Json();
  return http::json_response(reply);
}

Response file_response(const fs::path& path, std::string content_type, std::int64_t offset) {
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

// `curl -J` knows only the plain form. RFC 8187's leaves nothing in a name that could end the header.
std::string attachment(const std::string& name) {
  const std::string encoded = percent_encode(shorten(name, 240));
  return encoded == name ? fmt::format(R"(attachment; filename="{}")", name)
                         : "attachment; filename*=UTF-8''" + encoded;
}

Response log_response(const fs::path& path, const Request& request) {
  const std::int64_t offset = request.integer_option("offset", -INT64_MAX, INT64_MAX).value_or(0);
  const std::string type = "text/plain; charset=utf-8";
  return fs::exists(path) ? file_response(path, type, offset) : Response{.content_type = type};
}

StoredFile file_in(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const std::string& name = request.path.at("name");
  auto file = services.store.read([&](Database& db) { return find_file(db, load_campaign(db, id).id, name); });
  if (!file) {
    fail(ErrorKind::not_found, "{} has no file '{}'. Use a name from a result's 'files'.", campaign_label(id),
         shorten(name, 200));
  }
  return std::move(*file);
}

http::Receiver receive_result_file(Services& services, CampaignId campaign, std::int64_t index,
                                   const std::string& sha256) {
  auto file = std::make_shared<IncomingFile>(services.result_files.path_of(campaign, index, sha256), sha256);
  return {[file](std::string_view bytes) { file->write(bytes); },
          [file] {
            file->commit();
            return Response{.status = 204};
          }};
}

std::function<void()> wanted_check(Services& services, const Request& request) {
  return [&services, has_left = request.client_has_left] {
    if (services.lifetime.ending() != Lifetime::Ending::none)
      fail(ErrorKind::unavailable, "the server is stopping, and stored none of the prompts. Submit them again.");
    if (has_left())
      fail(ErrorKind::unavailable, "the client closed its connection, so none of the prompts were stored.");
  };
}

}  // namespace promptherd::api
