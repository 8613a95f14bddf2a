#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cli/link/home_server.hpp"
#include "cli/link/interrupts.hpp"
#include "common/base/error.hpp"
#include "common/client/http_client.hpp"

namespace promptherd::cli {

// The server went away in the midst of a command, so the last request may or may not have been carried out.
class ServerLost : public Error {
 public:
  explicit ServerLost(const std::string& message) : Error(ErrorKind::unavailable, message) {}
};

// No server runs, and the connection was told to start none.
class NoServer : public std::exception {};

// A command's way to the server, whichever process that is at the moment: the one at $PROMPTHERD_URL, else the
// home's, which is started on first use if need be. It outlasts servers that end or die in between.
// While it lives, Ctrl-C makes its calls throw Interrupted. One thread uses it.
class Connection {
 public:
  enum class Start { on_demand, never };

  // `home` is the value of --home, which wins over $PROMPTHERD_URL.
  explicit Connection(const std::string& home, Start start = Start::on_demand);

  // Lets a server end that this command started or woke, and waits for that if it has no work.
  ~Connection();

  // Calls `step` until it gets through without the server going away, so it must be safe to repeat.
  // Throws an Error if the server refuses, and ServerLost if it stays away or was stopped by a person.
  void repeat(const std::function<void(HttpClient&)>& step);

  // Has this server and its successors work on unfinished campaigns, and waits longer for one that is away.
  void keep_awake();

  // If a batch job is to bring the server or its successor, that job will end at once.
  void give_up_expected_server();

  // After a request to stop. Throws an Error if the server is still there after `timeout`.
  void wait_until_gone(Duration timeout);

  // The server of the latest step. Only `url` and `token` are known of one at $PROMPTHERD_URL.
  const ServerRecord& server() const { return server_; }

  // For a second connection to that server.
  ServerAddress address() const;

  // Whether that is the home's server on another host, which is reached through TLS.
  bool is_remote() const { return home_server_ && !server_.is_on_this_host(); }

  // The command as the user would type it to reach the same server, in backquotes.
  std::string hint(const std::string& command) const;

  Interrupts& interrupts() { return interrupts_; }

 private:
  void connect();
  std::string try_once(const std::function<void(HttpClient&)>& step);  // Returns why to try again, or nothing.
  ServerRecord find_or_start(HomeServer& home_server);
  void await_job(const std::string& job, Stopwatch::time_point since);
  bool answers();
  void release();

  Interrupts interrupts_;
  std::string home_option_;
  Start start_;
  std::optional<HomeServer> home_server_;  // Empty with $PROMPTHERD_URL.
  ServerRecord server_;
  std::unique_ptr<HttpClient> client_;
  std::size_t address_ = 0;  // Of a remote server's, the one to call.
  bool misdialled_ = false;
  bool reached_ = false;
  bool keeps_awake_ = false;
  bool woken_ = false;
  int starts_ = 0;  // Since a step last got through.
};

}  // namespace promptherd::cli
