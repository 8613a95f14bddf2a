// Tasks and their parameters. An engine declares them, the server checks submissions against that, and the built-in
// engine checks its requests in the same way.
#pragma once

#include <optional>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

enum class Task { generate, embed, image };

std::string_view name_of(Task task);
Task task_named(std::string_view name);  // Refuses any other name.

// The largest max_tokens, which stands for no limit but the context.
inline constexpr int most_tokens = 1'000'000;

// The default max_tokens of a plain continuation, which may never end by itself.
inline constexpr int continuation_tokens = 256;

// Where a parameter is given. Those that loading depends on belong to the campaign alone.
enum class ParamScope { prompt, campaign };

enum class ParamType { integer, number, boolean, text, texts, object, objects, any };

struct ParamSpec {
  std::string name;
  ParamType type = ParamType::text;
  ParamScope scope = ParamScope::prompt;
  double lowest = 0;
  double highest = 0;
  std::vector<std::string> choices{};  // Empty if any text will do.
  std::int64_t multiple_of = 1;

  // Null if the engine does something else without a value. It holds unless a parameter that `default_needs` names is
  // given another value than it has there, and then `other_default` does.
  Json default_value{};
  Json default_needs{};
  Json other_default{};

  bool in_columns = true;  // Otherwise a column of this name is data, and a row sets it under "params".
};

// What an engine takes for one task.
struct Declaration {
  // Without defaults, which depend on the model. Other engines start from these too.
  static const Declaration& of_builtin(Task task);

  // For a user's own engine, which declares nothing and takes anything. The names of the built-in engine's parameters
  // still tell which columns are parameters, and how to read them.
  static const Declaration& of_own_engine();

  // From and to {TASK: [parameters]}, which `promptherd-engine --check` prints as "tasks".
  static Declaration from(const Json& tasks);
  Json to_json() const;

  const ParamSpec* find(std::string_view name) const;

  // Refuses an unknown name, a value of the wrong type or range, and a campaign's parameter given by a prompt.
  // A null value means the default.
  void check(const Json& given, ParamScope given_by) const;

  // Refuses parameters that are each right, and together would leave one without effect.
  static void check_together(const Json& params);

  // `given`, with the default of each parameter that it lacks.
  Json effective(const Json& given) const;

  // A copy with these defaults, by name. The others stay.
  Declaration with_defaults(const Json& defaults) const;

  // A copy for a chat model. Without a max_tokens its answers run to their end or into a loop, within `longest`. If
  // that is empty, the runner keeps count.
  Declaration with_chat_length(std::optional<std::int64_t> longest) const;

  std::optional<Task> task;  // Empty if it is not declared.
  std::vector<ParamSpec> params;
  std::string engine{};       // What messages call it. Empty for ours.
  bool takes_others = false;  // It gets a parameter that promptherd does not know, as it is.
};

// Refuses anything but a list of {role, content}, with text in both. A message with tool_calls needs no content.
void check_messages(const Json& messages);

}  // namespace promptherd
