#include "server/intake/prompt_file.hpp"

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/prompt_object.hpp"

namespace promptherd {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// Lines that end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(const fs::path& path) : file_(path, O_RDONLY), buffer_(file_.read()) {}

  std::string_view first_bytes() const { return buffer_; }

  bool next(std::string& line) {
    line.clear();
    while (position_ < buffer_.size() || refill()) {
      if (std::exchange(after_return_, false) && buffer_[position_] == '\n') {
        ++position_;
        continue;
      }
      const auto start = buffer_.begin() + static_cast<std::ptrdiff_t>(position_);
      const auto end = std::find_if(start, buffer_.end(), [](char c) { return c == '\n' || c == '\r'; });
      line.append(start, end);
      if (line.size() > 2 * max_prompt_bytes)
        refuse("it is longer than {}. Put each prompt on a line of its own.", format_bytes(max_prompt_bytes));
      position_ = static_cast<std::size_t>(end - buffer_.begin());
      if (end == buffer_.end()) continue;
      after_return_ = buffer_[position_++] == '\r';
      return true;
    }
    return !line.empty();
  }

 private:
  bool refill() {
    buffer_ = file_.read();
    position_ = 0;
    return !buffer_.empty();
  }

  File file_;
  std::string buffer_;
  std::size_t position_ = 0;
  bool after_return_ = false;
};

void refuse_other_kinds(const PromptFile& file, std::string_view start) {
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    refuse("{} is saved as UTF-16. Save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`.", file.name);
  }
  if (start.starts_with("\x1F\x8B")) refuse("{} is compressed. Unpack it with gunzip first.", file.name);
  if (start.starts_with("PK\x03\x04")) {
    refuse("{} is a spreadsheet or a zip archive. Save the prompts as text, one to a line, or as JSONL.", file.name);
  }
}

// Empty if the name does not tell.
std::string format_by_name(const std::string& name) {
  const std::string ending = lower_case(fs::path(name).extension().string());
  if (ending == ".csv" || ending == ".tsv") {
    refuse(
        "{} is a table, and prompts are read from text or JSONL. Convert it, as pandas does with "
        "to_json(orient=\"records\", lines=True), or pass --input-format text to take each line as it is.",
        name);
  }
  if (ending == ".jsonl" || ending == ".ndjson" || ending == ".json") return "jsonl";
  return ending == ".txt" ? "text" : "";
}

NewPrompt read_line(std::string& line, const std::string& format, EngineKind kind) {
  if (contains(line, "\0"sv)) refuse("it holds a zero byte, so this is binary or UTF-16. Save the file as UTF-8 text.");
  if (!is_utf8(line))
    refuse("it is not UTF-8. Save the file as UTF-8, or convert it with `iconv -f WINDOWS-1252 -t UTF-8`.");
  if (format == "text") return read_prompt(Json(std::move(line)), kind, OtherKeys::keep);
  if (trim(line).starts_with('[') || trim(line) == "{") {
    refuse("this is a JSON document, and JSONL has one prompt to a line. Convert it, as `jq -c '.[]'` does.");
  }
  Json value;
  try {
    value = parse_json(line, "it");
  } catch (const Error& error) {
    refuse("{} Mend the line, or pass --input-format text if the file is plain text.", error.what());
  }
  return read_prompt(std::move(value), kind, OtherKeys::keep);
}

}  // namespace

void read_prompt_file(const PromptFile& file, EngineKind kind, const PromptSink& sink) {
  LineReader reader(file.path);
  refuse_other_kinds(file, reader.first_bytes());
  std::string format = file.format.empty() ? format_by_name(file.name) : file.format;
  std::int64_t number = 1;
  bool any = false;
  try {
    for (std::string line; reader.next(line); ++number) {
      // Files that were joined with cat have a mark at the start of each part.
      if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
      if (trim(line).empty()) continue;
      if (format.empty()) format = trim(line).starts_with("{\"") ? "jsonl" : "text";
      sink(read_line(line, format, kind));
      any = true;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    refuse("{}, line {}: {}", file.name, number, error.what());
  }
  if (!any) refuse("{} is empty: it holds no prompts. Write one to a line.", file.name);
}

}  // namespace promptherd
