// Any number of HTTP requests to one server at a time, on one thread that never waits.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "worker/runners/http/server_address.hpp"

namespace promptherd::worker {

using CallId = std::int64_t;

// What has come of one request since the last time.
struct Arrival {
  enum class End {
    not_yet,
    whole,
    broken,  // The connection ended too early, or what came is no HTTP.
    unsent,  // The server cannot have begun, so it is safe to ask again.
  };

  CallId call = 0;
  End end = End::not_yet;
  int status = 0;
  bool is_stream = false;  // Of server-sent events.
  std::string body{};
};

class Connections {
 public:
  // `address` outlives this.
  Connections(const ServerAddress& address, std::string key);
  ~Connections();

  // A POST of JSON, or without a body a GET.
  void send(CallId call, std::string_view path, std::string_view body = {});

  // Closes its connection, at which a server stops working on it.
  void abort(CallId call);

  // Readable when receive() has something to do, or `wake` is readable.
  int descriptor(int wake);
  bool has_news() const { return !arrivals_.empty(); }
  std::vector<Arrival> receive();

 private:
  struct Connection;

  void watch(const Connection& connection, int operation) const;
  void write(Connection& connection);
  void read(Connection& connection);
  void end(Connection& connection, Arrival arrival, bool is_reusable);

  const ServerAddress& address_;
  std::string key_;
  Descriptor poller_;
  bool watches_wake_ = false;
  std::map<int, std::unique_ptr<Connection>> open_;  // By descriptor.
  std::vector<int> idle_;
  std::vector<Arrival> arrivals_;
};

// How many connections this process can have open for each of `engines`. It raises its own limit for that.
int most_connections(int engines);

}  // namespace promptherd::worker
