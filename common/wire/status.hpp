// How an Error travels over HTTP.
#pragma once

#include <array>
#include <string_view>

#include "common/base/error.hpp"

namespace promptherd {

struct ErrorStatus {
  ErrorKind kind;
  int status;
  std::string_view title;
};

inline constexpr std::array<ErrorStatus, 8> error_statuses = {{
    {ErrorKind::bad_input, 400, "Bad Request"},
    {ErrorKind::unauthorized, 401, "Unauthorized"},
    {ErrorKind::forbidden, 403, "Forbidden"},
    {ErrorKind::not_found, 404, "Not Found"},
    {ErrorKind::conflict, 409, "Conflict"},
    {ErrorKind::too_large, 413, "Content Too Large"},
    {ErrorKind::unavailable, 503, "Service Unavailable"},
    {ErrorKind::storage, 507, "Insufficient Storage"},
}};

}  // namespace promptherd
