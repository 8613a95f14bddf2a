#include "server/http/router.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::http {
namespace {

std::optional<Fields> match(const std::string& pattern, const std::vector<std::string>& segments) {
  const std::vector<std::string> wanted = split(pattern, '/');
  if (wanted.size() != segments.size()) return std::nullopt;
  Fields captured;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i].starts_with('{')) {
      captured[wanted[i].substr(1, wanted[i].size() - 2)] = segments[i];
    } else if (wanted[i] != segments[i]) {
      return std::nullopt;
    }
  }
  return captured;
}

Fields read_query(const boost::urls::url_view& url, const Route& route) {
  boost::urls::encoding_opts form;
  form.space_as_plus = true;
  Fields query;
  for (const auto& param : url.params(form)) {
    if (param.key.empty()) continue;
    if (!is_listed(param.key, route.options)) {
      refuse("this route has no query parameter '{}'. {}", shorten(param.key, 60),
             route.options.empty() ? "It takes none." : suggest(param.key, route.options));
    }
    query[param.key] = param.value;
  }
  return query;
}

}  // namespace

const Route* Router::admit(Request& request, Response& refusal) const {
  const auto url = boost::urls::parse_origin_form(request.target);
  if (!url) refuse("the request's path is malformed. Percent-encode it.");
  std::vector<std::string> segments(url->segments().begin(), url->segments().end());
  if (!segments.empty() && segments.back().empty()) segments.pop_back();

  std::vector<std::string> allowed;
  for (const Route& route : routes_) {
    auto captured = match(route.pattern, segments);
    if (!captured) continue;
    allowed.push_back(route.method);
    if (route.method != request.method) continue;
    authorize_(request, route.access);
    request.path = std::move(*captured);
    request.query = read_query(*url, route);
    return &route;
  }

  authorize_(request, Access::reader);
  if (allowed.empty()) {
    refusal = problem(404, "Not Found", "there is no such route. Those of the API start with /api/v1/.");
  } else {
    const std::string methods = join(allowed, ", ");
    refusal = problem(405, "Method Not Allowed", fmt::format("this route takes {}.", methods));
    refusal.headers["Allow"] = methods;
  }
  return nullptr;
}

}  // namespace promptherd::http
