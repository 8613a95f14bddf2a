// The parameters of the built-in engines. The server checks them at submission and the engine on arrival,
// both from this one table.
#pragma once

#include <string_view>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

// `command` is a user's own program, which takes whatever parameters it likes.
enum class EngineKind { text, image, command };

// Where a parameter is given. Those that loading depends on belong to the campaign alone.
enum class ParamScope { prompt, campaign };

enum class ParamType { integer, number, boolean, text, texts };

struct ParamSpec {
  std::string_view name;
  ParamType type;
  bool for_text;
  bool for_images;
  ParamScope scope = ParamScope::prompt;
  double lowest = 0;
  double highest = 0;
  std::vector<std::string> choices{};  // Empty if any text will do.
};

// nullptr if that kind of engine has no such parameter. For `command`, those of all built-in engines count.
const ParamSpec* find_param(std::string_view name, EngineKind kind);

// Refuses an unknown name, a value of the wrong type or range, and a campaign's parameter given by a prompt.
// A null value means the default.
void check_params(const Json& params, EngineKind kind, ParamScope given_by);

}  // namespace promptherd
