#include "common/system/libtorch_build.hpp"

#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/process.hpp"

namespace promptherd {

std::string libtorch_of_sibling_engine() try {
  constexpr std::string_view label = "libtorch: ";
  const fs::path engine = sibling_program("promptherd-engine");
  if (!fs::exists(engine)) return "none, since no promptherd-engine is beside this program";
  const CommandResult result = run_command({{engine, "--version"}}, 1min);
  for (const std::string& line : split(result.output, '\n')) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  if (!result.status) return "unknown, since promptherd-engine does not answer";
  if (result.success()) return "unknown, since promptherd-engine is of an older release";
  return fmt::format("unknown, since promptherd-engine {}: {}", result.status->describe(), last_lines(result.error, 1));
} catch (const Error& error) {
  return fmt::format("unknown, since {}", error.what());
}

}  // namespace promptherd
