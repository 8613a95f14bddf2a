// Which files of a repository the engines other than ours need. Both refuse a repository that has none, and call it
// `model`.
#pragma once

#include "server/models/file_choice.hpp"

namespace promptherd::hub {

// For transformers, diffusers and the servers that read their formats. The weights may be quantized in any way.
FileChoice choose_library_files(const std::set<std::string>& paths, const std::string& model);

// The file that is asked for, or else the only one, with all its parts.
FileChoice choose_gguf(const std::set<std::string>& paths, const std::string& asked, const std::string& model);

}  // namespace promptherd::hub
