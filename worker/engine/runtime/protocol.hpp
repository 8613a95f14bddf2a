// The engine's end of the engine protocol: one JSON object per line.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "worker/engine/runtime/engine.hpp"

namespace promptherd {

// Splits what arrives on a file descriptor into lines. It does not own the descriptor.
class LineReader {
 public:
  explicit LineReader(int descriptor) : descriptor_(descriptor) {}

  // The lines that have arrived. With `wait`, blocks until there is one or the input has closed.
  std::vector<std::string> read(bool wait);
  bool closed() const { return closed_; }

 private:
  int descriptor_;
  std::string partial_;
  bool closed_ = false;
};

// Announces the engine, then feeds it requests between its steps until the input has closed and all are answered.
// If the engine breaks, every unanswered request gets a fatal error and the exception goes on to the caller.
// `software` has the versions of its libraries, by name.
// With `progress_interval`, a progress line follows each step that ends at least that long after the last such line.
void serve(Engine& engine, LineReader& input, const std::function<void(const Json&)>& send,
           std::optional<Duration> progress_interval = std::nullopt, const Json& software = Json::object());

// Refuses a line whose fields have the wrong types, without quoting the prompt.
Request parse_request(const Json& line);

// The first line of the exception's message. libtorch appends a stack trace.
std::string summary_of(const std::exception& error);

}  // namespace promptherd
