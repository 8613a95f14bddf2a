#include "tests/unit/worker/mock_server.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

#include <httplib.h>

#include "common/wire/file_group.hpp"
#include "common/wire/proof.hpp"

namespace promptherd::worker {
namespace {

constexpr std::chrono::milliseconds heartbeat(200);

void answer_problem(httplib::Response& response, int status) {
  response.status = status;
  response.set_content(R"({"parts": ["scripted refusal."]})", "application/problem+json");
}

}  // namespace

struct MockServer::State {
  using Lock = std::unique_lock<std::mutex>;
  using Route = void (State::*)(Lock&, const httplib::Request&, httplib::Response&);

  httplib::Server::Handler guarded(Route route) {
    return [this, route](const httplib::Request& request, httplib::Response& response) {
      Lock lock(mutex);
      if (request.get_header_value("Authorization") == std::string("Bearer ") + token) {
        (this->*route)(lock, request, response);
      } else {
        answer_problem(response, 401);
      }
      changed.notify_all();
    };
  }

  void enrol(Lock&, const httplib::Request& request, httplib::Response& response) {
    script.registrations.push_back(wire::decode<wire::Registration>(request.body));
    response.set_content(wire::encode(wire::Welcome{std::ssize(script.registrations)}), "application/json");
  }

  void sync(Lock& lock, const httplib::Request& http, httplib::Response& response) {
    const auto request = wire::decode<wire::SyncRequest>(http.body);
    if (const int status = script.sync_status(request); status != 200) {
      answer_problem(response, status);
      return;
    }
    script.syncs.push_back(request);
    script.reports.insert(script.reports.end(), request.reports.begin(), request.reports.end());
    script.releases.insert(script.releases.end(), request.releases.begin(), request.releases.end());
    if (request.held.empty() && request.want > 0) {
      changed.wait_for(lock, heartbeat, [&] { return !script.leases.empty(); });
    }
    wire::SyncReply reply{.heartbeat_ms = heartbeat.count(), .stop = script.stop};
    if (request.want > 0 && !script.leases.empty()) {
      reply.leases.push_back(script.leases.front());
      script.leases.pop_front();
    }
    response.set_content(wire::encode(reply), "application/json");
  }

  void put(Lock&, const httplib::Request& request, httplib::Response& response) {
    if (script.put_status == 200) {
      script.files[request.matches[1]] = request.body;
    } else {
      ++script.refused_puts;
      answer_problem(response, script.put_status);
    }
  }

  // As the real one, it answers for files that it does not want, and fails as a whole when it has no room.
  void put_group(Lock&, const httplib::Request& request, httplib::Response& response) {
    if (script.put_status >= 500) {
      ++script.refused_puts;
      answer_problem(response, script.put_status);
      return;
    }
    Json stored = Json::array();
    for (const wire::GroupedFile& file : wire::decode_file_group(request.body)) {
      stored.push_back(script.put_status == 200);
      if (script.put_status == 200) script.files[file.sha256] = file.bytes;
    }
    response.set_content(dump_json({{"stored", stored}}), "application/json");
  }

  void get(Lock&, const httplib::Request& request, httplib::Response& response) {
    const auto found = script.attachments.find(script.gets.emplace_back(request.matches[1]));
    if (script.get_status == 200 && found != script.attachments.end()) {
      response.set_content(found->second, "application/octet-stream");
    } else {
      answer_problem(response, script.get_status == 200 ? 404 : script.get_status);
    }
  }

  httplib::Server server;
  int port = 0;
  std::thread thread;
  std::mutex mutex;
  std::condition_variable changed;
  Script script;
};

MockServer::MockServer() : state_(std::make_unique<State>()) {
  httplib::Server& server = state_->server;
  server.set_keep_alive_timeout(1);
  server.set_keep_alive_max_count(3);  // A stopped server goes on serving the connections that are open.
  server.set_tcp_nodelay(true);
  server.Get(std::string(wire::proof_path), [](const httplib::Request& request, httplib::Response& response) {
    const std::string proof = wire::proof_for(sha256(token), request.get_param_value("challenge"));
    response.set_content(dump_json({{"proof", proof}}), "application/json");
  });
  server.Post("/api/v1/worker/register", state_->guarded(&State::enrol));
  server.Post("/api/v1/worker/sync", state_->guarded(&State::sync));
  server.Post("/api/v1/worker/files", state_->guarded(&State::put_group));
  server.Put(R"(/api/v1/worker/leases/\d+/prompts/\d+/files/(\w+))", state_->guarded(&State::put));
  server.Get(R"(/api/v1/worker/leases/\d+/attachments/(\w+))", state_->guarded(&State::get));
  state_->port = server.bind_to_any_port("127.0.0.1");
  state_->thread = std::thread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

MockServer::~MockServer() {
  state_->server.stop();
  state_->thread.join();
}

std::string MockServer::address() const { return "http://127.0.0.1:" + std::to_string(state_->port); }

void MockServer::change(const std::function<void(Script&)>& action) {
  const State::Lock lock(state_->mutex);
  action(state_->script);
  state_->changed.notify_all();
}

Script MockServer::await(const std::function<bool(const Script&)>& condition) {
  State::Lock lock(state_->mutex);
  if (!state_->changed.wait_for(lock, std::chrono::seconds(30), [&] { return condition(state_->script); })) {
    throw std::runtime_error("the mock server never saw what the test waits for");
  }
  return state_->script;
}

}  // namespace promptherd::worker
