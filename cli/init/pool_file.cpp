#include "cli/init/pool_file.hpp"

#include <algorithm>
#include <cctype>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/base/text.hpp"
#include "common/system/toml.hpp"

namespace promptherd::cli {
namespace {

std::string read_if_there(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored) ? read_file(file) : "";
}

// Refuses a file that is not TOML, or has a pool of that name.
void check_free(const std::string& text, const fs::path& file, const std::string& name) {
  Json document;
  try {
    document = parse_toml(text);
  } catch (const Error& error) {
    refuse("{}: {} Fix the file first.", file.string(), error.what());
  }
  if (document["pools"].contains(name)) {
    fail(ErrorKind::conflict, "{} already has a pool '{}'. Edit it there, or add another with --pool NAME.",
         file.string(), name);
  }
}

bool lacks_default(const Json& document) {
  const auto is_cluster = [](const Json& pool) {
    return pool.contains("scheduler") && pool.at("scheduler") != "local";
  };
  return std::ranges::count_if(document.at("pools"), is_cluster) > 1 &&
         !document.value("server", Json()).contains("default_pool");
}

}  // namespace

void check_pool_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) || letter == '-' || letter == '_'; };
  if (name.size() > 64 || name.starts_with('-') || !std::ranges::all_of(name, is_plain)) {
    refuse("a pool cannot be called '{}'. Use up to 64 letters, digits, - and _.", shorten(name, 70));
  }
  if (name == "local") refuse("the pool 'local' is this host, and always exists. Choose another name with --pool.");
}

void check_new_pool(const Home& home, const std::string& name) {
  check_pool_name(name);
  check_free(read_if_there(home.config_file()), home.config_file(), name);
}

bool add_pool(const Home& home, const std::string& name, const std::string& pool) {
  check_pool_name(name);
  make_folders(home.folder);
  // Keeps two of us apart. Where the file system cannot lock, the file is still replaced whole.
  const File folder(home.folder, O_RDONLY | O_DIRECTORY);
  flock(folder.descriptor(), LOCK_EX);

  const fs::path file = fs::weakly_canonical(home.config_file());
  std::string text = read_if_there(file);
  check_free(text, file, name);
  if (!text.empty()) text += text.ends_with('\n') ? "\n" : "\n\n";
  text += pool;
  Json document;
  try {
    document = parse_toml(text);
  } catch (const Error&) {
    refuse(
        "{} cannot take a [pools.{}] table at its end, as when `pools` is an inline table. Add the pool by hand; "
        "--dry-run prints it.",
        file.string(), name);
  }

  struct stat status{.st_mode = 0600};
  if (stat(file.c_str(), &status) == 0 && access(file.c_str(), W_OK) != 0) fail_on_file("write", file);
  if (chmod(home.folder.c_str(), 0700) != 0) fail_on_file("protect", home.folder);
  write_file(file, text, status.st_mode & 0777U);
  chmod(file.c_str(), status.st_mode & 0777U);  // The umask may have narrowed it.
  return lacks_default(document);
}

}  // namespace promptherd::cli
