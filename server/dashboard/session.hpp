// What a browser holds in place of a token: "ID.SECRET". The server stores nothing, so a session outlasts a restart.
// docs/dashboard.md gives the reasons for this scheme.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"

namespace promptherd {

enum class Role { reader, owner };

// A session is good only while both stay as they were.
struct SessionKey {
  std::string token;
  std::string url;
};

// An owner's lasts for 30 days, and a reader's has no end, for the sake of wall screens.
std::string make_session(const SessionKey& key, Role role, TimePoint now);

// Empty for one that is forged or has ended.
std::optional<Role> role_of_session(const SessionKey& key, std::string_view session, TimePoint now);

// Shows a browser that the server knows the secret of its session, without giving that away.
std::string prove_session(const SessionKey& key, std::string_view id, std::string_view challenge);

}  // namespace promptherd
