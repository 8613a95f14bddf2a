// A job that fails before its worker reaches the server can tell of it only in its log. Such a line ends with a code,
// so that `promptherd doctor` need not read its words.
#pragma once

#include <optional>
#include <string>

#include <fmt/format.h>

namespace promptherd::wire {

inline constexpr std::string_view worker_started = "started";  // No fault, but it rules out those before it.
inline constexpr std::string_view setup_failed = "setup_failed";
inline constexpr std::string_view no_gpu_granted = "no_gpu_granted";
inline constexpr std::string_view scratch_unusable = "scratch_unusable";
inline constexpr std::string_view server_unreachable = "server_unreachable";

inline std::string fault_tag(std::string_view code) { return code.empty() ? "" : fmt::format(" [{}]", code); }

// The last line with that code, without the code.
inline std::optional<std::string> find_fault(const std::string& log, std::string_view code) {
  const std::size_t end = log.rfind(fault_tag(code));
  if (end == std::string::npos) return std::nullopt;
  const std::size_t start = log.rfind('\n', end) + 1;
  return log.substr(start, end - start);
}

}  // namespace promptherd::wire
