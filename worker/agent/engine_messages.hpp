// The engine protocol as text in and values out. docs/own-engine.md is its manual.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "worker/agent/backlog.hpp"
#include "worker/gpu/grant.hpp"

namespace promptherd::worker {

inline constexpr int max_capacity = 4096;
inline constexpr std::size_t max_line_bytes = 16'000'000;
inline constexpr std::size_t max_error_bytes = 4000;

// The job's environment without tokens, with the engine's GPU and $PROMPTHERD_CONFIG.
Environment engine_environment(const wire::EngineSpec& spec, const Share& share, Environment job);

// One line with its newline, in ASCII, so that it reads the same in any locale.
std::string format_request(const std::string& id, const Attempt& attempt, const fs::path& folder);

struct Ready {
  int capacity = 1;
  std::string problem{};  // Why this engine cannot be used, if it cannot.
};

// A reply with a field of the wrong type reads as a failure that says so.
struct Reply {
  std::string id;  // Empty for a fatal error that is no prompt's.
  wire::Outcome outcome = wire::Outcome::done;
  Json text{};
  Json meta{};
  std::vector<std::string> files{};
  std::string error{};
  bool fatal = false;
};

struct Progress {
  std::set<std::string> advanced{};                // The requests that have got on.
  std::optional<std::set<std::string>> waiting{};  // All that wait their turn, if the engine says.
};

// Anything else, which is for the log.
struct LogLine {
  std::string text;
  std::string id{};       // If it is not JSON, but looks like the reply to this id.
  std::string problem{};  // What is wrong with it then.
};

using EngineMessage = std::variant<Ready, Reply, Progress, LogLine>;

// Mostly one message. A line has several where a message follows output that lacked its newline.
std::vector<EngineMessage> parse_line(std::string_view line);

}  // namespace promptherd::worker
