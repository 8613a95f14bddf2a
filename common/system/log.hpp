// The process's log, on standard error. Any thread may write. Prompts and tokens never go here.
#pragma once

#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace promptherd::log {

enum class Level { info, warning };

void write(Level level, std::string_view message);

template <class... Args>
void info(fmt::format_string<Args...> message, Args&&... args) {
  write(Level::info, fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> message, Args&&... args) {
  write(Level::warning, fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace promptherd::log
