// An experiment as a TOML file.
#pragma once

#include "cli/syntax/command_spec.hpp"
#include "common/base/files.hpp"
#include "common/base/json.hpp"

namespace promptherd::cli {

// The arguments of `run` or `submit`, with those of --config that they lack. `options` are the command's. The folder
// where a command of the file runs becomes the option "cwd".
Arguments with_config(Arguments given, const std::vector<OptionSpec>& options);

// The file that repeats a manifest's campaign. Its paths are relative to `folder`, or absolute if that is empty.
std::string config_of(const Json& manifest, const fs::path& folder);

}  // namespace promptherd::cli
