#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace promptherd {

enum class ErrorKind { bad_input, unauthorized, forbidden, not_found, conflict, too_large, unavailable, storage };

// A failure that a user can act on. The message names the cause and the mend, and is shown as it is.
// It is caught once per request, command or background pass.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, fmt::format(message, std::forward<Args>(args)...));
}

// Fails with bad_input.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorKind::bad_input, message, std::forward<Args>(args)...);
}

}  // namespace promptherd
