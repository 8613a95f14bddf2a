// What colleagues with the read-only token are shown. An engine's output and a command's arguments may hold secrets.
#pragma once

#include "common/base/json.hpp"

namespace promptherd {

// A campaign's name, unless that was taken from its command.
std::string public_name(const std::string& name, const std::string& command);

// Cuts each error and reason in a reply of the API down to its first line, and each command down to its program.
void redact(Json& reply);

}  // namespace promptherd
