#include "common/system/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace promptherd::log {

void write(Level level, std::string_view message) {
  static const auto logger = [] {
    auto made = spdlog::stderr_logger_mt("promptherd");
    made->set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    return made;
  }();
  logger->log(level == Level::info ? spdlog::level::info : spdlog::level::warn, message);
}

}  // namespace promptherd::log
