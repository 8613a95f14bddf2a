#include "cli/show/invitation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {

Json with_links(Json invitation, const std::string& url) {
  const auto link_to = [&](const std::string& base) {
    return fmt::format("{}{}#code={}", base, base.ends_with('/') ? "" : "/", invitation.at("code").get<std::string>());
  };
  const std::string own_url = invitation.at("url");
  const std::string address = own_url.substr(own_url.find("//") + 2);
  const auto user = variable("USER");
  const std::string login = (user ? *user + "@" : "") + invitation.at("host").get<std::string>();
  const Json public_url = invitation.at("public_url");
  invitation["link"] = link_to(url);
  invitation["public_link"] = public_url.is_null() ? Json() : Json(link_to(public_url));
  invitation["ssh"] = fmt::format(
      "ssh -N -L {} {}", shell_quote(address.substr(address.rfind(':') + 1) + ":" + address), shell_quote(login));
  return invitation;
}

Json with_links(Json invitation, const Connection& connection) {
  if (connection.is_remote()) {
    invitation["host"] = host_name();
    invitation["forward"] = replace_all(connection.hint("forward"), "`", "");
  }
  return with_links(std::move(invitation), connection.server().url);
}

std::string describe_invitation(const Json& invitation) {
  const auto text = [&](const char* key) { return invitation.at(key).get<std::string>(); };
  std::string lines = fmt::format("Dashboard: {}\n", text("link"));
  if (invitation.contains("forward")) lines += fmt::format("  On this host, keep running: {}\n", text("forward"));
  if (!invitation.at("public_link").is_null()) lines += fmt::format("  Through the proxy: {}\n", text("public_link"));
  return lines + fmt::format("  From a laptop, first: {}\n  The link signs in one browser{}, within 15 minutes.",
                             text("ssh"), invitation.at("read_only") == true ? ", read-only" : "");
}

bool may_show_link() { return isatty(STDERR_FILENO) == 1; }

}  // namespace promptherd::cli
