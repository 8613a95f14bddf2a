#include "common/system/peer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <optional>
#include <span>

#include <fmt/ranges.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

struct Endpoint {
  int family = AF_INET;
  std::uint16_t port = 0;  // Like the address, in the network's byte order.
  std::array<std::uint32_t, 4> address{};
};

Endpoint endpoint_of(int descriptor, decltype(&getsockname) ask) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  if (ask(descriptor, reinterpret_cast<sockaddr*>(&storage), &size) != 0) return {};
  if (storage.ss_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(storage);
    return {AF_INET, v4.sin_port, {v4.sin_addr.s_addr}};
  }
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(storage);
  return {AF_INET6, v6.sin6_port, std::bit_cast<std::array<std::uint32_t, 4>>(v6.sin6_addr)};
}

struct SocketOwner {
  uid_t user = 0;
  std::uint64_t inode = 0;  // 0 if no process has the socket open, and `user` then means nothing.
};

// Empty if this kernel has no socket diagnostics, as in some sandboxes.
std::optional<SocketOwner> ask_kernel(const Endpoint& theirs, const Endpoint& ours) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{};
  question.header = {.nlmsg_len = sizeof question, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
  question.body = {.sdiag_family = static_cast<std::uint8_t>(theirs.family),
                   .sdiag_protocol = IPPROTO_TCP,
                   .idiag_states = ~0U,
                   .id = {.idiag_sport = theirs.port,
                          .idiag_dport = ours.port,
                          .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  std::ranges::copy(theirs.address, std::begin(question.body.id.idiag_src));
  std::ranges::copy(ours.address, std::begin(question.body.id.idiag_dst));

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_INET_DIAG));
  if (!kernel || send(kernel.get(), &question, sizeof question, 0) < 0 ||
      recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) < 0 || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return std::nullopt;
  // Where the connection has gone, the kernel answers with any socket that listens on that port.
  if (answer.body.id.idiag_dport != ours.port) return SocketOwner{};
  return SocketOwner{answer.body.idiag_uid, answer.body.idiag_inode};
}

// This goes through all of the host's sockets, and so is the second choice.
SocketOwner search_table(const Endpoint& theirs, const Endpoint& ours) {
  const auto text_of = [](const Endpoint& end) {
    const std::span words(end.address.data(), end.family == AF_INET ? 1 : 4);
    return fmt::format("{:08X}:{:04X}", fmt::join(words, ""), ntohs(end.port));
  };
  const std::string wanted = fmt::format(": {} {} ", text_of(theirs), text_of(ours));
  std::ifstream table(theirs.family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6");
  for (std::string line; std::getline(table, line);) {
    if (!contains(line, wanted)) continue;
    const std::vector<std::string> columns = split(line, ' ');
    return {static_cast<uid_t>(std::stoul(columns.at(7))), std::stoull(columns.at(9))};
  }
  return {};
}

}  // namespace

bool is_peer_this_user(int descriptor) {
  const Endpoint theirs = endpoint_of(descriptor, getpeername);
  const Endpoint ours = endpoint_of(descriptor, getsockname);
  if (theirs.port == 0) return false;
  const auto answer = ask_kernel(theirs, ours);
  const SocketOwner owner = answer ? *answer : search_table(theirs, ours);
  return owner.inode != 0 && (owner.user == geteuid() || owner.user == 0);
}

}  // namespace promptherd
