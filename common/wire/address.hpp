#pragma once

#include "common/base/text.hpp"

namespace promptherd {

struct HostAndPort {
  std::string host;  // Without the brackets of an IPv6 address.
  std::uint16_t port = 0;
};

// Of "[SCHEME://]HOST:PORT". Empty if there is a path, or neither a port nor `usual_port`.
inline std::optional<HostAndPort> parse_host_and_port(std::string_view address, int usual_port = -1) {
  if (const auto scheme = address.find("://"); scheme != std::string_view::npos) address.remove_prefix(scheme + 3);
  const auto colon = address.ends_with(']') ? std::string_view::npos : address.rfind(':');
  const auto port =
      colon == std::string_view::npos ? usual_port : parse_integer(address.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > UINT16_MAX || contains(address, "/")) return std::nullopt;
  return HostAndPort{replace_all(replace_all(address.substr(0, colon), "[", ""), "]", ""),
                     static_cast<std::uint16_t>(port)};
}

}  // namespace promptherd
