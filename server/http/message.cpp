#include "server/http/message.hpp"

#include <algorithm>

#include "common/base/denial.hpp"
#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "common/wire/status.hpp"

namespace promptherd::http {
namespace {

std::string value_in(const Fields& fields, std::string_view name) {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

}  // namespace

std::string Request::header(std::string_view lower_case_name) const { return value_in(headers, lower_case_name); }

std::string Request::option(std::string_view name) const { return value_in(query, name); }

std::optional<std::int64_t> Request::integer_option(std::string_view name, std::int64_t lowest,
                                                    std::int64_t highest) const {
  const std::string text = option(name);
  if (text.empty()) return std::nullopt;
  const auto number = parse_integer(text);
  if (!number || *number < lowest || *number > highest) {
    refuse_field(name, "'{}' must be a whole number from {} to {}, not '{}'.", name, lowest, highest,
                 shorten(text, 60));
  }
  return number;
}

Json Request::json(const std::vector<std::string>& known_keys) const {
  Json value = body.empty() ? Json::object() : parse_json(body, "the request");
  expect_keys(value, "the request", known_keys);
  return value;
}

Response json_response(const Json& value, int status) { return {status, "application/json", dump_json(value)}; }

Response wait_for(Duration timeout, std::uint64_t seen, std::function<Response()> resume) {
  return {.later = Later{timeout, seen, std::move(resume)}};
}

Response problem(int status, std::string_view title, const std::string& marked, const ErrorData& data) {
  Response response{status, "application/problem+json",
                    dump_json({{"type", "about:blank"},
                               {"title", title},
                               {"status", status},
                               {"detail", in_api_terms(marked)},
                               {"parts", parts_of(marked)},
                               {"code", data.code.empty() ? replace_all(lower_case(title), " ", "_") : data.code},
                               {"field", text_or_json_null(data.field)},
                               {"line", data.line == 0 ? Json() : Json(data.line)}})};
  if (status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

Response problem_from_exception() try { throw; } catch (const Error& error) {
  const auto* known = std::ranges::find(error_statuses, error.kind(), &ErrorStatus::kind);
  return problem(known->status, known->title, error.marked(), error.data());
} catch (const std::exception& error) {
  if (const auto* on_file = dynamic_cast<const fs::filesystem_error*>(&error)) {
    if (const std::string outage = outage_at(on_file->path1()); !outage.empty())
      return problem(507, "Insufficient Storage", marked("{}", outage));
  }
  log::warn("a request failed unexpectedly: {}", error.what());
  return problem(500, "Internal Server Error", fmt::format("the server met a fault of its own: {}", error.what()));
}

}  // namespace promptherd::http
