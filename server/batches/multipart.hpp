#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace promptherd {

// Reads a multipart/form-data body as it arrives. Refuses one that is malformed.
class MultipartReader {
 public:
  struct Part {
    std::string name;
    std::optional<std::string> file_name;
  };
  using Sink = std::function<void(std::string_view)>;

  // `open` is called as each part begins, and returns what takes its bytes.
  MultipartReader(const std::string& content_type, std::function<Sink(const Part&)> open);

  void write(std::string_view bytes);
  void finish() const;

 private:
  enum class Place { content, after_delimiter, end };

  // Each returns false if it needs more bytes.
  bool read_content();
  bool read_head();

  std::string delimiter_;
  std::function<Sink(const Part&)> open_;
  Sink sink_ = [](std::string_view) {};
  Place place_ = Place::content;
  std::string held_ = "\r\n";  // The first delimiter need not follow a line.
};

}  // namespace promptherd
