#pragma once

#include <mutex>
#include <optional>

#include "server/config/config_file.hpp"
#include "server/fleet/job_files.hpp"
#include "server/http/listener.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Its name and its IPv4 addresses. Login and compute nodes often share only one of several networks, and nothing here
// tells which.
std::vector<std::string> names_of_this_host();

// Where the server listens: plain HTTP on loopback, and TLS for other hosts once a cluster's job needs it. Each keeps
// its port from one start to the next, for the sake of tunnels, notebooks and jobs that cannot reread their ticket.
class Listeners {
 public:
  // `listen` is empty unless the command line gives one.
  Listeners(const Home& home, const std::string& listen, Store& store, const ConfigFile& config);

  http::Listener& listener() { return listener_; }
  const std::string& url() const { return url_; }

  // Any thread may call. Throws an Error if the TLS listener cannot be opened.
  Endpoints endpoints_for(bool remote);

  // The same for other hosts, but it opens nothing, and is empty while the TLS listener is closed.
  Endpoints remote_endpoints();

 private:
  struct TlsListener {
    http::Bound bound;
    std::string fingerprint;
  };

  TlsListener open_tls(const Config& config);

  fs::path certificate_file_;
  Store& store_;
  const ConfigFile& config_;
  http::Listener listener_;
  std::string url_;
  std::mutex mutex_;
  std::optional<TlsListener> secure_;
};

}  // namespace promptherd
