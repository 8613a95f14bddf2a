#include "tests/unit/support.hpp"

#include <cstdlib>

#include "common/base/error.hpp"

namespace promptherd {

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "promptherd-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail_on_file("make", name);
  path_ = name;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace promptherd
