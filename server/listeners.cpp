#include "server/listeners.hpp"

#include <array>

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"

namespace promptherd {
namespace {

// Below the range from which the kernel numbers outgoing connections, so that none takes it while the server is down.
std::string random_port() { return std::to_string(20'000 + std::stoi(random_hex(3), nullptr, 16) % 12'000); }

// Binds the port of last time, or else another, and remembers which.
http::Bound bind_lasting(Store& store, const std::string& setting, const std::string& host,
                         const std::function<http::Bound(const std::string&)>& bind) {
  std::string port = store.setting(setting, random_port());
  for (int tries = 1;; ++tries) {
    try {
      http::Bound bound = bind(fmt::format("{}:{}", host, port));
      if (tries > 1) store.change_setting(setting, port);
      return bound;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::conflict || tries == 20) throw;
      port = random_port();
    }
  }
}

}  // namespace

std::vector<std::string> names_of_this_host() {
  std::vector<std::string> names = {host_name()};
  ifaddrs* first = nullptr;
  getifaddrs(&first);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    if ((entry->ifa_flags & IFF_RUNNING) == 0 || (entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
    std::array<char, INET_ADDRSTRLEN> text{};
    names.emplace_back(
        inet_ntop(AF_INET, &reinterpret_cast<sockaddr_in*>(entry->ifa_addr)->sin_addr, text.data(), text.size()));
  }
  freeifaddrs(first);
  names.emplace_back("127.0.0.1");
  return names;
}

Listeners::Listeners(const Home& home, const std::string& listen, Store& store, const ConfigFile& config)
    : certificate_file_(home.certificate_file()), store_(store), config_(config) {
  const auto bind = [&](const std::string& address) { return listener_.open(address); };
  const std::string chosen = listen.empty() ? config.current()->listen : listen;
  const http::Bound bound = chosen.empty() ? bind_lasting(store, "port", "127.0.0.1", bind) : bind(chosen);
  url_ = fmt::format("http://{}:{}", bound.host, bound.port);
  if (!config.current()->tls_listen.empty()) endpoints_for(true);
}

Endpoints Listeners::endpoints_for(bool remote) {
  if (!remote) return {{url_}};
  if (const std::scoped_lock lock(mutex_); !secure_) secure_ = open_tls(*config_.current());
  return remote_endpoints();
}

Endpoints Listeners::remote_endpoints() {
  const auto config = config_.current();
  const std::scoped_lock lock(mutex_);
  if (!secure_) return {};
  std::vector<std::string> names = config->advertise;
  if (names.empty()) names = secure_->bound.is_everywhere ? names_of_this_host() : std::vector{secure_->bound.host};
  Endpoints way{.fingerprint = secure_->fingerprint};
  for (const std::string& name : names) {
    const bool has_port = contains(name, ":") && !name.ends_with(']');
    way.addresses.push_back(has_port ? "https://" + name : fmt::format("https://{}:{}", name, secure_->bound.port));
  }
  return way;
}

Listeners::TlsListener Listeners::open_tls(const Config& config) {
  const auto certificate = http::Certificate::kept_in(certificate_file_);
  const auto bind = [&](const std::string& address) { return listener_.open_secure(address, certificate); };
  const std::string chosen = config.tls_listen.empty() ? "0.0.0.0:0" : config.tls_listen;
  const http::Bound bound = chosen.ends_with(":0")
                                ? bind_lasting(store_, "tls_port", chosen.substr(0, chosen.size() - 2), bind)
                                : bind(chosen);
  log::info("listening for other hosts on {}:{}, with TLS", bound.host, bound.port);
  return {bound, certificate.fingerprint};
}

}  // namespace promptherd
