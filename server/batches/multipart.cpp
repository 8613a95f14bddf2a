#include "server/batches/multipart.hpp"

#include <algorithm>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_head_bytes = 16'000;

// Of `type; a=b; name="c"`.
std::optional<std::string> parameter(std::string_view header, std::string_view name) {
  for (std::size_t at = header.find(';'); at != std::string_view::npos; at = header.find(';', at)) {
    const std::size_t equals = header.find('=', at);
    if (equals == std::string_view::npos) break;
    const bool is_wanted = lower_case(trim(header.substr(at + 1, equals - at - 1))) == name;
    const bool is_quoted = header.substr(equals + 1).starts_with('"');
    std::string value;
    for (at = equals + (is_quoted ? 2 : 1); at < header.size() && header[at] != (is_quoted ? '"' : ';'); ++at) {
      if (is_quoted && header[at] == '\\' && at + 1 < header.size()) ++at;
      value += header[at];
    }
    if (is_wanted) return is_quoted ? value : std::string(trim(value));
  }
  return std::nullopt;
}

}  // namespace

MultipartReader::MultipartReader(const std::string& content_type, std::function<Sink(const Part&)> open)
    : open_(std::move(open)) {
  const std::string boundary = parameter(content_type, "boundary").value_or("");
  if (!lower_case(content_type).starts_with("multipart/form-data") || boundary.empty())
    refuse("this route takes multipart/form-data, as from `curl -F purpose=batch -F file=@requests.jsonl`.");
  delimiter_ = "\r\n--" + boundary;
}

void MultipartReader::write(std::string_view bytes) {
  if (place_ != Place::end) held_ += bytes;
  while (place_ != Place::end && (place_ == Place::content ? read_content() : read_head())) {
  }
}

void MultipartReader::finish() const {
  if (place_ != Place::end) refuse("the form ends before its last boundary. Send it again.");
}

bool MultipartReader::read_content() {
  const std::size_t found = held_.find(delimiter_);
  const bool has_ended = found != std::string::npos;
  // The last bytes may be the start of a delimiter.
  const std::size_t size = has_ended ? found : held_.size() - std::min(held_.size(), delimiter_.size());
  sink_(std::string_view(held_).substr(0, size));
  held_.erase(0, size + (has_ended ? delimiter_.size() : 0));
  if (has_ended) place_ = Place::after_delimiter;
  return has_ended;
}

bool MultipartReader::read_head() {
  if (held_.starts_with("--")) {
    place_ = Place::end;
    return true;
  }
  const std::size_t end = held_.find("\r\n\r\n");
  if (std::min(end, held_.size()) > max_head_bytes) refuse("the headers of a part of the form are too long.");
  if (end == std::string::npos) return false;
  Part part;
  for (const std::string& line : split(held_.substr(0, end), '\n')) {
    if (lower_case(line).starts_with("content-disposition:"))
      part = {parameter(line, "name").value_or(""), parameter(line, "filename")};
  }
  sink_ = open_(part);
  held_.erase(0, end + 4);
  place_ = Place::content;
  return true;
}

}  // namespace promptherd
