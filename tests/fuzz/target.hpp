// A fuzz target hands bytes to parsers, which may refuse them with an Error and may do nothing worse.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/files.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name for it.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace promptherd::fuzz {

template <class... Parsers>
void try_each(const Parsers&... parsers) {
  const auto attempt = [](const auto& parser) {
    try {
      parser();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
    }
  };
  (attempt(parsers), ...);
}

// For a parser that wants a file. Its folder is removed at exit.
inline fs::path as_file(const std::string& name, const std::string& bytes) {
  static const struct Folder {
    fs::path path = "/dev/shm/promptherd-fuzz-" + std::to_string(getpid());
    ~Folder() { remove_quietly(path); }
  } folder;
  make_folders(folder.path);
  write_file(folder.path / name, bytes);
  return folder.path / name;
}

}  // namespace promptherd::fuzz
