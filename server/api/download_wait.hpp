#pragma once

#include "server/api/routes.hpp"

namespace promptherd::api {

// Replies once the download is over, and holds no thread until then. `download` may be null.
inline Response when_over(Services& services, const std::shared_ptr<Download>& download,
                          const std::function<Response()>& reply) {
  const std::uint64_t seen = services.changes.count();
  if (!download || download->is_over()) return reply();
  return http::wait_for(1min, seen, [&services, download, reply] { return when_over(services, download, reply); });
}

}  // namespace promptherd::api
