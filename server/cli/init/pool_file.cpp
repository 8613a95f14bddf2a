#include "server/cli/init/pool_file.hpp"

#include <algorithm>
#include <cctype>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/base/text.hpp"
#include "common/system/toml_library.hpp"

namespace promptherd::cli {
namespace {

std::string read_if_there(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored) ? read_file(file) : "";
}

void check_free(const std::string& text, const fs::path& file, const std::string& name) try {
  if (toml::parse(text)["pools"][name]) {
    fail(ErrorKind::conflict, "{} already has a pool '{}'. Edit it there, or add another with --pool NAME.",
         file.string(), name);
  }
} catch (const toml::parse_error& error) {
  refuse("line {} of {} is not valid TOML: {}. Mend it first.", error.source().begin.line, file.string(),
         error.description());
}

bool lacks_default(const toml::table& document) {
  int clusters = 0;
  for (const auto& [name, pool] : *document["pools"].as_table()) {
    clusters += pool.at_path("scheduler").value_or(std::string("local")) != "local" ? 1 : 0;
  }
  return clusters > 1 && !document["server"]["default_pool"];
}

}  // namespace

std::string toml_string(const std::string& text) { return replace_all(dump_json(text), "\x7f", "\\u007f"); }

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
  toml::table document;
  try {
    document = toml::parse(text);
  } catch (const toml::parse_error& error) {
    refuse("{} cannot take a [pools.{}] at its end: {}. Add the pool by hand; --dry-run prints it.", file.string(),
           name, error.description());
  }

  struct stat status{.st_mode = 0600};
  if (stat(file.c_str(), &status) == 0 && access(file.c_str(), W_OK) != 0) fail_on_file("write", file);
  if (chmod(home.folder.c_str(), 0700) != 0) fail_on_file("protect", home.folder);
  write_file(file, text, status.st_mode & 0777U);
  chmod(file.c_str(), status.st_mode & 0777U);  // The umask may have narrowed it.
  return lacks_default(document);
}

}  // namespace promptherd::cli
