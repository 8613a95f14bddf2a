#include "server/intake/files/json_records.hpp"

#include <cctype>
#include <istream>
#include <streambuf>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/json_numbers.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/text_stream.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_keys = 10'000;
constexpr std::size_t max_values = 1'000'000;

// Builds one value from the events of the library's parser, and refuses it as soon as it passes a limit.
struct RecordBuilder {
  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(Json::number_integer_t value) { return add(value); }
  bool number_unsigned(Json::number_unsigned_t value) { return add(value); }
  bool number_float(double value, const std::string& text) { return add(exact_number(value, text)); }
  bool string(const std::string& value) { return add(value); }
  bool start_object(std::size_t) { return add(Json::value_t::object); }
  bool start_array(std::size_t) { return add(Json::value_t::array); }
  bool end_object() { return end_array(); }
  static bool binary(const Json::binary_t&) { return false; }
  static bool parse_error(std::size_t, const std::string&, const Json::exception&) { return false; }

  bool end_array() {
    open.pop_back();
    return true;
  }

  bool key(const std::string& name) {
    if (keys++ == 0) open.back()->get_ref<Json::object_t&>().reserve(8);  // Growing copies every member.
    next = &(*open.back())[name];
    return true;
  }

  bool add(Json value) {
    if (keys > max_keys || ++values > max_values)
      refuse("it has more than {} keys or {} values. Leave some out.", max_keys, max_values);
    if (!open.empty() && open.back()->is_array()) next = &open.back()->emplace_back();
    *next = std::move(value);
    if (next->is_structured()) open.push_back(next);
    return std::ssize(open) <= max_json_depth;
  }

  Json* next;  // Where the next value goes.
  std::vector<Json*> open{};
  std::size_t keys = 0;
  std::size_t values = 0;
};

// Follows a JSON text byte by byte.
struct JsonPlace {
  void add(char c) {
    if (!in_string) depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    if (c == '"' && !is_escaped) in_string = !in_string;
    is_escaped = in_string && c == '\\' && !is_escaped;
  }

  std::int64_t depth = 0;
  bool in_string = false;
  bool is_escaped = false;
};

// With null for each number that JSON lacks.
std::string without_non_finite(std::string_view text) {
  if (!contains(text, "NaN") && !contains(text, "Infinity")) return std::string(text);
  std::string plain;
  JsonPlace place;
  while (!text.empty()) {
    std::size_t length = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!place.in_string && text.starts_with(word)) length = word.size();
    }
    plain += length > 0 ? "null" : text.substr(0, 1);
    place.add(text.front());
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return plain;
}

// Reads the punctuation around the records of a document, and lets the library's parser read each record.
class Scanner : std::streambuf {
 public:
  Scanner(const fs::path& path, Reading& reading) : text_(path, reading.encoding), reading_(reading) {}

  // The next byte that is not white space; 0 at the end.
  char peek() {
    while (current() != 0 && contains(" \t\r\n", text_.ahead().substr(0, 1))) advance();
    if (current() != 0) reading_.place = lines_.number;
    return current();
  }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    advance();
    return true;
  }

  void expect(char wanted) {
    if (peek() == 0) refuse("the JSON ends too early, so the file was cut short. Copy it again.");
    if (!take(wanted)) refuse("it is not valid JSON: '{}' or a comma is missing before this.", wanted);
  }

  Json value() {
    peek();
    record_text_.clear();
    Json record;
    RecordBuilder builder{&record};
    if (!Json::sax_parse(stream_, &builder, Json::input_format_t::json, false)) {
      if (record_text_.ends_with('N') || record_text_.ends_with('I')) read_rest_of_value();
      return parse_record(record_text_);
    }
    // To find a number's end, the parser has looked at the byte after it.
    if (!record.is_number() && !is_long_integer(record)) advance();
    return record;
  }

 private:
  char current() { return text_.ahead().empty() ? '\0' : text_.ahead().front(); }

  void advance() {
    lines_.add(current());
    if (current() != 0) text_.skip(1);
  }

  // The parser stops at NaN and Infinity.
  void read_rest_of_value() {
    JsonPlace place;
    for (const char c : record_text_) place.add(c);
    for (advance(); current() != 0 && (place.depth > 0 || std::isalpha(static_cast<unsigned char>(current())) != 0);
         advance()) {
      place.add(current());
      keep_current();
    }
  }

  void keep_current() {
    if (record_text_.size() == max_record_bytes)
      refuse("this value is longer than {}, or is never closed. Mend it.", format_bytes(max_record_bytes));
    record_text_ += current();
  }

  // The parser gets each byte through this. The last one that it got stays current.
  int_type uflow() override {
    if (!record_text_.empty()) advance();
    if (current() == 0) return traits_type::eof();
    keep_current();
    return traits_type::to_int_type(record_text_.back());
  }

  TextStream text_;
  Reading& reading_;
  LineCounter lines_;
  std::string record_text_;
  std::istream stream_{this};
};

void read_list(Scanner& scanner, const RecordSink& sink) {
  scanner.expect('[');
  while (scanner.peek() != ']' && scanner.peek() != 0) {
    sink(scanner.value());
    if (!scanner.take(',')) break;
  }
  scanner.expect(']');
}

// A list may be longer than any one value is allowed to be, so it is skipped item by item.
void skip_value(Scanner& scanner) {
  if (scanner.peek() == '[') {
    read_list(scanner, [](Json&&) {});
  } else {
    scanner.value();
  }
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
    skip_value(scanner);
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
  Json record;
  RecordBuilder builder{&record};
  if (Json::sax_parse(text, &builder)) return record;
  const std::string plain = without_non_finite(text);
  // parse_json words the refusal of text that is malformed or nested too deeply.
  return plain != text ? parse_record(plain) : parse_json(text, "it");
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
      skip_value(scanner);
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
