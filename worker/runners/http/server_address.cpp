#include "worker/runners/http/server_address.hpp"

#include <fstream>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/system/process.hpp"
#include "common/wire/inference_server.hpp"

namespace promptherd::worker {
namespace {

struct Listener {
  std::string address;  // In the kernel's hexadecimal.
  std::string socket;   // As /proc/PID/fd shows it.

  bool is_ipv6() const { return address.size() > 8; }
  bool is_wildcard() const { return address.find_first_not_of('0') == std::string::npos; }
};

// Those that a connection to loopback could reach.
std::vector<Listener> listeners_on(int port) {
  constexpr std::string_view listening = "0A";
  const std::string ending = fmt::format(":{:04X}", port);
  std::vector<Listener> listeners;
  for (const char* name : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(name);
    for (std::string line; std::getline(table, line);) {
      if (!contains(line, ending)) continue;
      const std::vector<std::string> columns = split(line, ' ');
      if (!columns.at(1).ends_with(ending) || columns.at(3) != listening) continue;
      const Listener listener{columns[1].substr(0, columns[1].find(':')), fmt::format("socket:[{}]", columns.at(9))};
      if (listener.is_wildcard() || listener.address.ends_with("0100007F") || listener.address.ends_with("01000000"))
        listeners.push_back(listener);
    }
  }
  return listeners;
}

bool descends_from(std::int64_t pid, pid_t ancestor) {
  while (pid > 1 && pid != ancestor) {
    const std::vector<std::string> status = process_status(pid);
    pid = status.size() > 1 ? parse_integer(status[1]).value_or(0) : 0;
  }
  return pid == ancestor;
}

bool is_user_of(std::int64_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("Uid:")) return parse_integer(split(line, '\t').at(1)) == geteuid();
  }
  return false;
}

// Empty if none of our processes has it open.
fs::path where_held(const std::string& socket, std::optional<pid_t> ancestor) {
  for (const fs::path& process : entries_of("/proc")) {
    const auto pid = parse_integer(process.filename().native());
    if (!pid || !(ancestor ? descends_from(*pid, *ancestor) : is_user_of(*pid))) continue;
    for (const fs::path& entry : entries_of(process / "fd")) {
      if (std::error_code gone; fs::read_symlink(entry, gone) == socket) return entry;
    }
  }
  return {};
}

template <class Address>
Descriptor start_connection(int family, const Address& address) {
  Descriptor connection(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!connection) return {};
  const int on = 1;
  if (family != AF_UNIX) setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (::connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
      errno == EINPROGRESS) {
    return connection;
  }
  const int cause = errno;
  connection.close();
  errno = cause;
  return {};
}

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

ServerAddress::ServerAddress(const fs::path& folder, bool uses_socket) {
  if (uses_socket) {
    folder_ = Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder_) fail_on_file("open", folder);
    return;
  }
  const Descriptor trial(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  if (bind(trial.get(), any, size) != 0 || getsockname(trial.get(), any, &size) != 0)
    fail_on_file("find", "a free port");
  port_ = ntohs(address.sin_port);
}

bool ServerAddress::find_listener(std::optional<pid_t> ancestor) {
  return folder_ ? find_on_socket(ancestor) : find_on_port(ancestor);
}

bool ServerAddress::find_on_port(std::optional<pid_t> ancestor) {
  const std::vector<Listener> listeners = listeners_on(port_);
  if (listeners.empty()) return false;
  // Whatever is more specific would take the connections, and nobody else can bind that while ours listens.
  const Listener& listener = *std::ranges::min_element(listeners, {}, &Listener::is_wildcard);
  held_at_ = where_held(listener.socket, ancestor);
  if (held_at_.empty()) {
    // Ours may have closed it just now.
    if (!is_listed(listener.socket, names_of(listeners_on(port_), &Listener::socket))) return false;
    refuse("port {} is held by a process that the command did not start, so nothing was sent there.", port_);
  }
  socket_ = listener.socket;
  is_ipv6_ = listener.is_ipv6() && !listener.address.ends_with("0100007F");
  is_public_ = listener.is_wildcard();
  return true;
}

bool ServerAddress::find_on_socket(std::optional<pid_t> ancestor) const {
  const Descriptor trial = connect();
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!trial || getsockopt(trial.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  if (ancestor ? !descends_from(peer.pid, *ancestor) : peer.uid != geteuid())
    refuse("its socket is held by a process that the command did not start, so nothing was sent there.");
  return true;
}

Descriptor ServerAddress::connect() const {
  if (is_ipv6_) {
    return start_connection(
        AF_INET6, sockaddr_in6{.sin6_family = AF_INET6, .sin6_port = htons(port_), .sin6_addr = in6addr_loopback});
  }
  if (!folder_) return start_connection(AF_INET, loopback(port_));
  sockaddr_un address{.sun_family = AF_UNIX};
  wire::server_socket_in(folder_.get()).copy(std::begin(address.sun_path), sizeof address.sun_path - 1);
  return start_connection(AF_UNIX, address);
}

bool ServerAddress::still_listens() const {
  std::error_code gone;
  return folder_ || fs::read_symlink(held_at_, gone) == socket_;
}

}  // namespace promptherd::worker
