#pragma once

#include <optional>
#include <string>

#include "cli/link/api.hpp"
#include "common/base/files.hpp"

namespace promptherd::cli {

// A file of prompts, which only the server parses. It can be sent more than once, even if it came through a pipe.
class PromptFile {
 public:
  // "-" is standard input. `format` may be empty. Refuses a file that is missing, unreadable or empty, and a folder.
  PromptFile(const std::string& path, std::string format);

  std::string content_hash() const;
  const std::string& format() const { return format_; }

  // Names the upload in the body of a request.
  void upload(Connection& connection, Json& body) const;

 private:
  void spool(int source);

  std::string name_;
  std::string format_;
  fs::path path_;
  std::optional<File> spool_;
};

}  // namespace promptherd::cli
