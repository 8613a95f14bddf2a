#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "common/base/message.hpp"

namespace promptherd {

enum class ErrorKind { bad_input, unauthorized, forbidden, not_found, conflict, too_large, unavailable, storage };

// What a program may want to know of a failure, so that nothing has to read its message. Each may be empty.
struct ErrorData {
  std::string code{};     // A word for the cause, where the kind is not enough.
  std::string field{};    // The key or the parameter that is at fault.
  std::int64_t line = 0;  // Of a file, or the row of a sheet.
};

// A failure that a user can act on. The message names the cause and the mend, and may mention fields as message.hpp
// describes. It is caught once per request, command or background pass.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, std::string marked, ErrorData data = {})
      : std::runtime_error(in_api_terms(marked)), kind_(kind), marked_(std::move(marked)), data_(std::move(data)) {}

  ErrorKind kind() const { return kind_; }
  const std::string& marked() const { return marked_; }
  const ErrorData& data() const { return data_; }

  // Throws the same failure in more words. `more` fills in the data that it lacks.
  [[noreturn]] void rethrow(const std::string& before, const std::string& after = "",
                            const ErrorData& more = {}) const {
    throw Error(kind_, before + marked_ + after,
                {data_.code.empty() ? more.code : data_.code, data_.field.empty() ? more.field : data_.field,
                 data_.line == 0 ? more.line : data_.line});
  }

 private:
  ErrorKind kind_;
  std::string marked_;
  ErrorData data_;
};

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, format_marked(message, fmt::make_format_args(args...)));
}

// Fails with bad_input.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorKind::bad_input, message, std::forward<Args>(args)...);
}

template <class... Args>
[[noreturn]] void refuse_field(std::string_view field, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(ErrorKind::bad_input, format_marked(message, fmt::make_format_args(args...)),
              {.field = std::string(field)});
}

// Runs `check`, and names that field in what it throws.
template <class Check>
auto checking_field(std::string_view field, const Check& check) {
  try {
    return check();
  } catch (const Error& error) {
    error.rethrow("", "", {.field = std::string(field)});
  }
}

// For an invariant whose breach would corrupt data. It throws in every build, which undoes the transaction.
inline void ensure(bool holds, std::string_view claim) {
  if (!holds) throw std::logic_error(fmt::format("it is not so that {}", claim));
}

}  // namespace promptherd
