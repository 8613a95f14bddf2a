#include "server/campaigns/redaction.hpp"

#include <algorithm>

#include "common/base/files.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// A command that starts with anything but a plain word, such as KEY=secret, shows nothing.
std::string without_arguments(std::string_view command) {
  command = trim(command);
  const std::string_view program = command.substr(0, command.find_first_of(" \t\n"));
  if (program.find_first_of("='\"\\$`(;|&<>") != std::string_view::npos) return "...";
  return std::string(program) + (program == command ? "" : " ...");
}

// The first line of an error or a reason. The rest is what an engine or a job printed.
std::string cause_of(const std::string& message) { return message.substr(0, message.find('\n')); }

// The same for the parts of a message.
Json cause_in_parts(const Json& parts) {
  Json kept = Json::array();
  for (const Json& part : parts) {
    kept.push_back(part.is_string() ? Json(cause_of(part)) : part);
    if (kept.back() != part) break;
  }
  return kept;
}

}  // namespace

std::string public_name(const std::string& name, const std::string& command) {
  // Such a name is the start of the command as it was typed, and a script's files have been made absolute since.
  const auto is_in_command = [&](std::string word) {
    if (word.ends_with("...")) word.resize(word.size() - 3);
    word = replace_all(replace_all(word, "'", ""), "\"", "");
    return contains(replace_all(replace_all(command, "'", ""), "\"", ""), fs::path(word).filename().native());
  };
  return !command.empty() && std::ranges::all_of(split(name, ' '), is_in_command) ? without_arguments(name) : name;
}

void redact(Json& reply) {
  if (reply.is_array()) std::ranges::for_each(reply, redact);
  if (!reply.is_object()) return;
  const std::string command =
      text_or_empty(reply, "command") + text_or_empty(reply, "script") + text_or_empty(reply, "server");
  for (auto& [key, value] : reply.get_ref<Json::object_t&>()) {
    if (key == "meta" || key.ends_with("params") || key == "messages" || key == "metadata" || key == "json")
      continue;  // These are the user's own data.
    if ((key == "inputs" || key == "engine_arg") && value.is_array()) {
      value = Json::array();
    } else if (key == "error_parts" && value.is_array()) {
      value = cause_in_parts(value);
    } else if (!value.is_string()) {
      redact(value);
    } else if (key == "error" || key == "reason" || key == "block_reason" || key == "waiting" || key == "message") {
      value = cause_of(value.get<std::string>());
    } else if (key == "command" || key == "server" || key == "script") {
      value = without_arguments(command);
    } else if (key == "engine_command") {
      value = nullptr;
    } else if (key == "name") {
      value = public_name(value, command);
    }
  }
}

}  // namespace promptherd
