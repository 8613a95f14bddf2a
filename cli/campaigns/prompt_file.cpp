#include "cli/campaigns/prompt_file.hpp"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <unistd.h>

#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/system/hash.hpp"

namespace promptherd::cli {

PromptFile::PromptFile(const std::string& path, std::string format)
    : name_(path == "-" ? "standard input" : fs::path(path).filename().string()),
      format_(std::move(format)),
      path_(path) {
  std::error_code ignored;
  if (path == "-") {
    if (isatty(STDIN_FILENO) != 0) note("Type one prompt per line, and end with Ctrl-D.");
    spool(STDIN_FILENO);
  } else if (fs::status(path_, ignored).type() == fs::file_type::not_found) {
    fail(ErrorKind::not_found, "there is no prompt file '{}'. Check the path, or pass - to read standard input.", path);
  } else if (fs::is_directory(path_, ignored)) {
    refuse("'{}' is a folder. Name a file with one prompt per line, or a table.", path);
  } else if (const File file(path_, O_RDONLY); !fs::is_regular_file(path_, ignored)) {
    spool(file.descriptor());
  }
  if (fs::file_size(path_) == 0) refuse("{} is empty. Give it one prompt per line.", path == "-" ? name_ : path);
}

void PromptFile::spool(int source) {
  File& copy = spool_.emplace(unnamed_file(variable("TMPDIR").value_or("/tmp")));
  path_ = fmt::format("/proc/self/fd/{}", copy.descriptor());

  std::array<char, 65536> buffer{};
  while (const ssize_t count = read(source, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) fail_on_file("read", name_);
    if (count > 0) copy.write({buffer.data(), static_cast<std::size_t>(count)});
  }
}

std::string PromptFile::content_hash() const { return sha256_of_file(path_); }

void PromptFile::upload(Connection& connection, Json& body) const {
  const std::string target = api_target("/uploads", {{"name", name_}, {"format", format_}});
  body["upload"] = text_of(call(connection, {.method = "POST", .target = target, .body_file = path_}), "id");
  if (!spool_ && is_utf8(path_.native())) body["path"] = tidy_path(fs::absolute(path_)).string();
}

}  // namespace promptherd::cli
