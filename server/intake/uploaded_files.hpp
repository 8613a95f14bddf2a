// Files that were uploaded together with a table whose cells name them. A browser can give a server no paths.
#pragma once

#include <map>

#include "server/intake/prompt_file.hpp"

namespace promptherd {

class UploadedFiles {
 public:
  UploadedFiles() = default;
  explicit UploadedFiles(const PromptFile& table);

  bool empty() const { return by_file_name_.empty(); }
  bool was_any_found() const { return was_any_found_; }

  // Where the file lies that a cell names. A browser knows only the last parts of a path, so either name may be the end
  // of the other. Refuses a name that fits no file or several, and two names that fit one file.
  const fs::path& find(const std::string& name);

 private:
  struct Entry {
    std::string name;
    fs::path path;
    std::string named_as{};
  };

  fs::path table_folder_;
  std::map<std::string, std::vector<Entry>> by_file_name_;
  bool was_any_found_ = false;
};

}  // namespace promptherd
