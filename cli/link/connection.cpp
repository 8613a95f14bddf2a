#include "cli/link/connection.hpp"

#include <utility>

#include "cli/show/output.hpp"
#include "common/base/denial.hpp"
#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

// How long a server may be out of reach, for a brief command and for one that follows a campaign.
constexpr Duration brief_outage = 30s;
constexpr Duration long_outage = 10min;

// A service manager, or a person, gets this long to bring back a `promptherd serve` that died.
constexpr Duration comeback_time = 10s;

// Ends the loop when the request itself is what kills the server.
constexpr int max_starts = 5;

// Long enough for idle jobs to be cancelled and to end.
constexpr Duration longest_release = 20s;

[[noreturn]] void refuse_token(const std::string& url) {
  fail(ErrorKind::unauthorized,
       "{} refuses $PROMPTHERD_TOKEN, or is not the server that it belongs to. Copy both from that server's "
       "server.json. A full token works only for the user who owns the server.",
       url);
}

bool agrees_to_end(HttpClient& client) {
  try {
    const HttpCall request{.method = "POST", .target = "/api/v1/server/release", .patience = 10s};
    return try_parse_json(client.send(request)).value("ending", false);
  } catch (const std::runtime_error&) {
    return true;  // It is ending already.
  }
}

}  // namespace

Connection::Connection(const std::string& home, Start start) : home_option_(home), start_(start) {
  const auto url = variable("PROMPTHERD_URL");
  if (!url || !home.empty()) {
    home_server_.emplace(Home::locate(home), interrupts_);
    depend_on_folder(home_server_->home().folder);
    return;
  }
  const auto token = variable("PROMPTHERD_TOKEN");
  if (!token) refuse("$PROMPTHERD_URL is set but $PROMPTHERD_TOKEN is not. Copy it from that server's server.json.");
  server_ = {.url = *url, .token = *token};
}

Connection::~Connection() {
  try {
    release();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an idle server also ends by itself.
  }
  interrupts_.set_unblock({});
}

void Connection::release() {
  if (!home_server_ || !client_ || !server_.on_demand) return;
  if (!woken_ && !home_server_->was_started_here(server_)) return;
  // Another client's request undoes a release, so it is repeated.
  for (const auto start = Stopwatch::now(); elapsed_since(start) < longest_release;) {
    const auto record = home_server_->find();
    if (record && (record->pid != server_.pid || !agrees_to_end(*client_))) return;
    if (home_server_->wait_until_gone(server_, 500ms)) return;
  }
}

ServerRecord Connection::find_or_start(HomeServer& home_server) {
  const Home& home = home_server.home();
  const auto start = Stopwatch::now();
  for (int round = 1;; ++round) {
    // The server that we know outlasts an expired token, and tells of it.
    if (client_ && !outage_at(home.folder).empty()) return server_;
    expect_no_outage(home.folder);
    if (client_ && start_ != Start::never && fs::exists(home.stopped_file())) {
      throw ServerLost(fmt::format("the server was stopped. Finished work is kept; {} or the same `run` continues it.",
                                   hint("watch")));
    }
    if (const auto record = home_server.find()) return *record;
    if (const auto job = home_server.expected_from()) {
      if (round == 1) note("Waiting for the server, which {} will start. {} cancels that.", *job, hint("stop"));
      await_job(*job, start);
      continue;
    }
    if (start_ == Start::never) throw NoServer();
    if (!client_ || server_.on_demand || elapsed_since(start) >= comeback_time) break;
    if (round == 1) note("The server has gone. Waiting {} for it to come back.", format_duration(comeback_time));
    interrupts_.sleep(100ms);
  }
  if (++starts_ > max_starts) {
    throw ServerLost(fmt::format("the server died {} times in a row. See {}.", max_starts, home.server_log().string()));
  }
  if (woken_) note("The server has gone. Starting another.");
  return home_server.start();
}

// The job may be long in the queue, and a command that follows a campaign has nothing better to do.
void Connection::await_job(const std::string& job, Stopwatch::time_point since) {
  if (!keeps_awake_ && elapsed_since(since) >= brief_outage) {
    throw ServerLost(fmt::format("{} has not started the server yet. Try again once it runs, or cancel it with {}.",
                                 job, hint("stop")));
  }
  interrupts_.sleep(250ms);
}

ServerAddress Connection::address() const {
  if (!home_server_ || !is_remote()) return {server_.url, server_.token};
  return {server_.addresses[address_ % server_.addresses.size()], server_.token, server_.fingerprint,
          home_server_->home().certificate_file()};
}

// Looks before every request, since the home may have another server by now.
void Connection::connect() {
  const ServerRecord found = home_server_ ? find_or_start(*home_server_) : server_;
  if (client_ && found == server_ && !misdialled_) return;
  server_ = found;
  if (std::exchange(misdialled_, false)) ++address_;
  interrupts_.set_unblock({});
  client_ = std::make_unique<HttpClient>(address());
  interrupts_.set_unblock([client = client_.get()] { client->interrupt(); });
  woken_ = false;
}

bool Connection::answers() {
  try {
    client_->send({.target = "/api/v1/server", .patience = 10s});
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::string Connection::try_once(const std::function<void(HttpClient&)>& step) {
  try {
    if (keeps_awake_ && !woken_) client_->send({.method = "POST", .target = "/api/v1/server/wake"});
    woken_ = keeps_awake_;
    step(*client_);
    reached_ = true;
    starts_ = 0;
    return "";
  } catch (const UnknownPeer& error) {
    if (!home_server_ && !reached_) refuse_token(server_.url);
    if (!home_server_) return error.what();
    return fmt::format("{}. If it is of an earlier release, end it with `kill {}`", error.what(), server_.pid);
  } catch (const Unreachable& error) {
    misdialled_ = is_remote();  // The hosts may share only one of its networks.
    return error.what();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unauthorized && !home_server_) refuse_token(server_.url);
    // A sound server says "unavailable" too, when it is the Hub that cannot be reached.
    if (error.kind() != ErrorKind::unavailable || answers()) throw;
    return error.what();
  }
}

void Connection::repeat(const std::function<void(HttpClient&)>& step) {
  std::optional<Stopwatch::time_point> first_failure;
  for (int failures = 1;; ++failures) {
    interrupts_.check();
    connect();
    const std::string problem = try_once(step);
    if (problem.empty()) return;

    interrupts_.check();
    if (!home_server_) woken_ = false;  // Nothing else tells that the server there is a new one.
    if (!first_failure) first_failure = Stopwatch::now();
    if (!home_server_ && !reached_) {
      fail(ErrorKind::unavailable, "cannot reach the server at $PROMPTHERD_URL ({}). Start it, or unset the variable.",
           problem);
    }
    if (elapsed_since(*first_failure) >= (keeps_awake_ ? long_outage : brief_outage)) {
      throw ServerLost(fmt::format("the server does not answer ({}). See its log, and try again.", problem));
    }
    if (failures == 9) note("The server does not answer ({}). Still trying.", problem);
    interrupts_.sleep(backoff(failures, 20ms, 1s));
  }
}

void Connection::keep_awake() { keeps_awake_ = true; }

void Connection::give_up_expected_server() {
  if (home_server_) remove_quietly(home_server_->home().expected_file());
}

void Connection::wait_until_gone(Duration timeout) {
  if (home_server_) {
    if (home_server_->wait_until_gone(server_, timeout)) return;
  } else {
    for (const auto start = Stopwatch::now(); elapsed_since(start) < timeout; interrupts_.sleep(50ms)) {
      if (!answers()) return;
    }
  }
  fail(ErrorKind::unavailable, "the server at {} was told to stop, but still runs after {}. See its log.", server_.url,
       format_duration(timeout));
}

std::string Connection::hint(const std::string& command) const {
  return fmt::format("`promptherd {}{}`", command, home_option_.empty() ? "" : " --home " + shell_quote(home_option_));
}

}  // namespace promptherd::cli
