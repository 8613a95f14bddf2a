#include "server/intake/files/json_records.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/flat_object.hpp"
#include "server/intake/files/text_stream.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_keys = 10'000;
constexpr std::size_t max_values = 1'000'000;

// Follows JSON text byte by byte, far enough to tell strings from structure.
class Nesting {
 public:
  // Whether the byte is outside all strings.
  bool add(char c) {
    if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
      return false;
    }
    in_string_ = c == '"';
    if (c == '[' || c == '{') ++depth_;
    if (c == ']' || c == '}') --depth_;
    return !in_string_;
  }

  bool is_open() const { return in_string_ || depth_ > 0; }

 private:
  std::int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

// Cuts a document into values. The library, which parses each, cannot tell the line of a value or bound its size.
class Scanner {
 public:
  Scanner(const fs::path& path, Reading& reading) : text_(path, reading.encoding), reading_(reading) {}

  // The next byte that is not white space; 0 at the end.
  char peek() {
    for (std::string_view piece; !(piece = text_.ahead()).empty(); text_.skip(1)) {
      if (!is_space(piece[0])) {
        reading_.place = line_;
        return piece[0];
      }
      count_line(piece[0]);
    }
    return 0;
  }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    text_.skip(1);
    return true;
  }

  void expect(char wanted) {
    if (peek() == 0) refuse("the JSON ends too early, so the file was cut short. Copy it again.");
    if (!take(wanted)) refuse("it is not valid JSON: '{}' or a comma is missing before this.", wanted);
  }

  Json value() {
    std::string text;
    scan([&](std::string_view piece) {
      text += piece;
      if (text.size() > max_record_bytes)
        refuse("this value is longer than {}, or is never closed. Mend it.", format_bytes(max_record_bytes));
    });
    return parse_record(text);
  }

  void skip_value() {
    scan([](std::string_view) {});
  }

 private:
  static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

  void count_line(char c) {
    if (c == '\r' || (c == '\n' && !after_return_)) ++line_;
    after_return_ = c == '\r';
  }

  void scan(const std::function<void(std::string_view)>& keep) {
    const bool is_word = std::string_view("\"[{").find(peek()) == std::string_view::npos;
    Nesting nesting;
    bool ended = false;
    for (std::string_view piece; !ended && !(piece = text_.ahead()).empty();) {
      std::size_t length = 0;
      while (!ended && length < piece.size()) {
        const char c = piece[length];
        ended = is_word && (is_space(c) || c == ',' || c == ']' || c == '}');
        if (ended) break;
        ++length;
        count_line(c);
        nesting.add(c);
        ended = !is_word && !nesting.is_open();
      }
      keep(piece.substr(0, length));
      text_.skip(length);
    }
  }

  TextStream text_;
  Reading& reading_;
  std::int64_t line_ = 1;
  bool after_return_ = false;
};

void read_list(Scanner& scanner, const RecordSink& sink) {
  scanner.expect('[');
  while (scanner.peek() != ']' && scanner.peek() != 0) {
    sink(scanner.value());
    if (!scanner.take(',')) break;
  }
  scanner.expect(']');
}

// `visit` gets each key, and consumes its value.
void read_members(Scanner& scanner, const std::function<void(const std::string&)>& visit) {
  scanner.expect('{');
  for (std::size_t count = 0; scanner.peek() == '"'; ++count) {
    if (count == max_columns) refuse("this object has more than {} keys. Save the prompts as a list.", max_columns);
    const std::string key = scanner.value();
    scanner.expect(':');
    visit(key);
    if (!scanner.take(',')) break;
  }
  scanner.expect('}');
}

// The key of the prompts in a document such as {"version": 1, "prompts": [...]}.
std::optional<std::string> find_list(const fs::path& path, const ReadOptions& options, Reading& reading) {
  Scanner scanner(path, reading);
  if (scanner.peek() != '{') return std::nullopt;
  std::vector<std::string> lists;
  bool is_prompt = false;
  read_members(scanner, [&](const std::string& key) {
    const bool is_list = scanner.peek() == '[' && key != "messages";
    if (is_list) lists.push_back(shorten(key, 200));
    is_prompt = is_prompt || (!is_list && options.names_prompt(key));
    scanner.skip_value();
  });
  if (is_prompt || lists.empty() || scanner.peek() != 0) return std::nullopt;
  reading.place = -1;
  if (lists.size() > 1) {
    refuse("it holds several lists: {}. Save the prompts as one list, as pandas does with to_json(orient=\"records\").",
           list_names(lists));
  }
  return lists.front();
}

}  // namespace

Json parse_record(std::string_view text) {
  if (text.size() > max_keys) {
    std::size_t keys = 0;
    std::size_t values = 0;
    Nesting nesting;
    for (const char c : text) {
      if (!nesting.add(c)) continue;
      keys += static_cast<std::size_t>(c == ':');
      values += static_cast<std::size_t>(c == ',');
    }
    if (keys > max_keys || values > max_values)
      refuse("it has more than {} keys or {} values. Leave some out.", max_keys, max_values);
  }
  if (auto flat = parse_flat_object(text)) return std::move(*flat);
  return parse_json(text, "it");
}

void read_json_document(const fs::path& path, const ReadOptions& options, Reading& reading, const RecordSink& sink) {
  const auto list = find_list(path, options, reading);
  Scanner scanner(path, reading);
  if (list) {
    read_members(scanner, [&](const std::string& key) {
      if (shorten(key, 200) == *list && scanner.peek() == '[') {
        read_list(scanner, sink);
        return;
      }
      reading.notice("wrapper", fmt::format("the prompts are those under '{}'. Other keys were left out.", *list));
      scanner.skip_value();
    });
    return;
  }
  while (scanner.peek() != 0) {
    if (scanner.peek() == '[') {
      read_list(scanner, sink);
    } else {
      sink(scanner.value());
    }
  }
}

}  // namespace promptherd
