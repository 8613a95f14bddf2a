#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stand_in {

// __init__.py explains them.
struct Settings {
  int capability = 90;
  std::string broken;
  std::int64_t memory = INT64_MAX;
  std::string shortage;
  std::string trace;
};

const Settings& settings();

// Adds a line to the trace, if there is one.
void note(std::string_view kind, std::string_view what);

}  // namespace stand_in
