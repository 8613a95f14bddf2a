#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace promptherd {

// Variables by name. The programs never change their own environment, so any thread may read it.
using Environment = std::map<std::string, std::string>;

Environment current_environment();

// Empty if the variable is unset or has no text.
std::optional<std::string> variable(const Environment& environment, const std::string& name);
std::optional<std::string> variable(const std::string& name);

// Without the variables that hold our token or the Hub's, for whatever is handed to a scheduler or an engine.
Environment without_tokens(Environment environment);

std::string host_name();

// A program in the same folder as the running one.
std::filesystem::path sibling_program(const std::string& name);

}  // namespace promptherd
