// Runs a fuzz target once on each file of a folder.
#include "tests/fuzz/target.hpp"

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): that is how a finding shows.
  int replayed = 0;
  for (const auto& entry : promptherd::fs::directory_iterator(count > 1 ? arguments[1] : ".")) {
    const std::string bytes = promptherd::read_file(entry.path());
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    ++replayed;
  }
  return replayed > 0 ? 0 : 1;
}
