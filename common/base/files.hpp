#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include <sys/types.h>

namespace promptherd {

namespace fs = std::filesystem;

// Throws an Error that reads "cannot ACTION PATH: reason", from errno. Its kind is not_found for a missing
// file, forbidden for a lack of permission, and storage otherwise.
[[noreturn]] void fail_on_file(std::string_view action, const fs::path& path);

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor() { close(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void close();

 private:
  int number_ = -1;
};

// An open file, which child processes do not inherit. Every failure throws as fail_on_file does.
class File {
 public:
  // `flags` are those of open(2).
  File(fs::path path, int flags, mode_t mode = 0600);

  // Up to `max_bytes` from the current position; empty at the end.
  std::string read(std::size_t max_bytes = std::size_t{256} << 10U);
  void write(std::string_view bytes);
  void seek(std::int64_t offset);
  void sync();
  std::int64_t size() const;
  int descriptor() const { return descriptor_.get(); }
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  Descriptor descriptor_;
};

// A file that appears under its name whole and durable, or not at all.
class PendingFile {
 public:
  // Writes to a hidden name in `folder`, and removes that unless commit() is called.
  explicit PendingFile(const fs::path& folder, mode_t mode = 0600);
  ~PendingFile();

  void write(std::string_view bytes) { file_.write(bytes); }
  const fs::path& path() const { return file_.path(); }

  // Replaces `destination`, which is on the same file system.
  void commit(const fs::path& destination);

 private:
  File file_;
  bool committed_ = false;
};

// Without ".", ".." and a final slash. Links are not followed.
fs::path tidy_path(const fs::path& path);

std::string read_file(const fs::path& path);

// The end of a file, or nothing if it cannot be read.
std::string read_tail(const fs::path& path, std::int64_t max_bytes);

// Replaces the file atomically and durably.
void write_file(const fs::path& path, std::string_view bytes, mode_t mode = 0600);

// Makes the folder and its missing parents durably, and returns it.
fs::path make_folders(const fs::path& path, mode_t mode = 0700);

// Makes the names in a folder durable.
void sync_folder(const fs::path& folder);

// Removes a file or a tree as far as it can, for clean-ups that must not fail.
void remove_quietly(const fs::path& path) noexcept;

}  // namespace promptherd
