#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace promptherd {

using Files = std::map<std::string, std::string>;  // Contents by path.

struct HubRequest {
  std::string path;
  std::string authorization;
  std::string range;
};

// How one reply departs from the truth.
struct Twist {
  int status = 0;  // Not 0 for an empty reply with this status.
  std::map<std::string, std::string> headers{};
  std::optional<std::string> body{};
  std::optional<std::size_t> cut_after{};  // Bytes, after which the connection closes.
  bool stall = false;                      // At the cut it stays open and silent instead.
  bool ignore_range = false;
};

// A Hub on loopback with the one repository "org/model", which it lists three files to a page.
// It also serves as an HTTP proxy in front of itself.
class MockHub {
 public:
  MockHub();
  ~MockHub();

  std::string url() const;

  // Adds a commit, moves the branch to it and returns it. Safetensors files are stored as large files.
  std::string publish(const Files& files, const std::string& branch = "main");

  // Twists the next `times` replies whose path holds `part`.
  void twist(const std::string& part, const Twist& twist, int times = 1000);

  // Those so far whose path holds `part`.
  std::vector<HubRequest> requests(const std::string& part = "") const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The name that the Hub gives to a file's blob.
std::string blob_name(const std::string& path, const std::string& content);

}  // namespace promptherd
