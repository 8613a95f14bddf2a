// The engine protocol as text in and values out. docs/own-engine.md is its manual.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "worker/runners/in_flight.hpp"

namespace promptherd::worker {

inline constexpr int max_capacity = 4096;
inline constexpr std::size_t max_error_bytes = 4000;

// One line with its newline, in ASCII, so that it reads the same in any locale. `with_meta` adds the row's other
// columns.
std::string format_request(const std::string& id, const Attempt& attempt, const fs::path& folder,
                           bool with_meta = false);

struct Ready {
  int capacity = 1;
  std::string problem{};  // Why this engine cannot be used, if it cannot.
  wire::EngineFacts facts{};
};

// A reply with a field of the wrong type reads as a failure that says so.
struct Reply {
  std::string id;  // Empty for a fatal error that is no prompt's.
  wire::Outcome outcome = wire::Outcome::done;
  Json text{};
  Json meta{};
  Json extras{};
  bool is_off_schema = false;  // Its `flags` say so. The other flags are the worker's to find.
  std::vector<std::string> files{};
  std::string error{};
  bool fatal = false;
};

// Anything else, which is for the log.
struct LogLine {
  std::string text;
  std::string id{};       // If it is not JSON, but looks like the reply to this id.
  std::string problem{};  // What is wrong with it then.
};

using EngineMessage = std::variant<Ready, Reply, Progress, LogLine>;

// Mostly one message. A line has several where a message follows output that lacked its newline.
// `with_meta` says that the engine's requests have `meta`.
std::vector<EngineMessage> parse_line(std::string_view line, bool with_meta = false);

}  // namespace promptherd::worker
