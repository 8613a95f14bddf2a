#include "server/models/retry_after.hpp"

#include <algorithm>
#include <cstdint>
#include <map>

#include <curl/curl.h>

#include "common/base/text.hpp"

namespace promptherd::hub {

std::optional<Duration> read_retry_after(const std::string& rate_limit, const std::string& retry_after, TimePoint now) {
  std::optional<std::int64_t> seconds = parse_integer(trim(retry_after));
  if (const std::time_t date = seconds ? -1 : curl_getdate(retry_after.c_str(), nullptr); date >= 0)
    seconds = date - std::chrono::system_clock::to_time_t(now);

  // Every reply has this header. Only a limit with no requests remaining (r) says that we must wait for its reset (t).
  for (const std::string& limit : split(rate_limit, ',')) {
    std::map<std::string, std::optional<std::int64_t>> values;
    for (const std::string& parameter : split(limit, ';')) {
      const std::vector<std::string> sides = split(parameter, '=');
      if (sides.size() == 2) values[std::string(trim(sides[0]))] = parse_integer(trim(sides[1]));
    }
    if (values["r"] == 0) seconds = std::max(seconds, values["t"]);
  }
  constexpr std::int64_t year = std::int64_t{365} * 24 * 60 * 60;
  if (!seconds) return std::nullopt;
  return std::chrono::seconds{std::clamp<std::int64_t>(*seconds, 0, year)};
}

}  // namespace promptherd::hub
