#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

// What the mock is to do, and what it has seen.
struct Script {
  std::deque<wire::Lease> leases;  // One for each sync that wants work.
  std::string stop;
  int put_status = 200;
  int get_status = 200;
  std::map<std::string, std::string> attachments;  // By checksum.
  std::function<int(const wire::SyncRequest&)> sync_status = [](const wire::SyncRequest&) { return 200; };

  std::vector<wire::Registration> registrations;
  std::vector<wire::SyncRequest> syncs;  // Those that were answered with 200, as are the next three.
  std::vector<wire::Report> reports;
  std::vector<wire::Release> releases;
  std::map<std::string, std::string> files;  // By checksum.
  int refused_puts = 0;
  std::vector<std::string> gets;  // The checksums that were asked for.
};

// The worker routes on a loopback port. Like the real server, it holds a sync that only asks for work.
class MockServer {
 public:
  static constexpr const char* token = "mock-token";

  MockServer();
  ~MockServer();

  std::string address() const;
  void change(const std::function<void(Script&)>& action);

  // A copy of the script, once the condition holds. Throws if it never does.
  Script await(const std::function<bool(const Script&)>& condition);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace promptherd::worker
