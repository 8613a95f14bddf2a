#include "worker/engine/template/lexer.hpp"

#include <algorithm>
#include <charconv>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/base/text.hpp"
#include "worker/engine/unicode/unicode.hpp"

namespace promptherd::jinja {
namespace {

using Kind = Token::Kind;

constexpr std::string_view white_space = " \t\n\v\f";
constexpr std::string_view digits = "0123456789";
constexpr std::string_view name_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
constexpr std::size_t max_tag_tokens = 1000;  // A chain of operators is evaluated recursively.

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      read_text();
      if (!rest_.empty()) read_tag();
    }
    add(Kind::end, "");
    return std::move(tokens_);
  }

 private:
  void add(Kind kind, std::string_view text) { tokens_.push_back({kind, std::string(text), line_}); }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    if (!taken.empty()) at_line_start_ = taken.back() == '\n';
    return taken;
  }

  std::string_view take_all(std::string_view set) { return take(rest_.find_first_not_of(set)); }
  bool skip(std::string_view text) { return rest_.starts_with(text) && !take(text.size()).empty(); }

  void read_text() {
    std::size_t end = rest_.find('{');
    while (end != std::string_view::npos && rest_.substr(end + 1, 1).find_first_of("{%#") != 0) {
      end = rest_.find('{', end + 1);
    }
    const bool began_line = at_line_start_;
    std::string_view text = take(end);
    const std::string_view sign = rest_.size() > 2 ? rest_.substr(2, 1) : "";
    const std::size_t visible = text.find_last_not_of(white_space) + 1;
    const std::size_t last_line = text.rfind('\n') + 1;
    if (sign == "-") {
      text = text.substr(0, visible);
    } else if (!sign.empty() && sign != "+" && !rest_.starts_with("{{") && visible <= last_line &&
               (last_line > 0 || began_line)) {
      text = text.substr(0, last_line);  // lstrip_blocks
    }
    if (!text.empty()) add(Kind::text, text);
  }

  void read_tag() {
    const std::string_view opening = take(2);
    if (!skip("-")) skip("+");
    if (opening == "{#") {
      const std::size_t end = rest_.find("#}");
      if (end == std::string_view::npos) refuse("line {}: a comment is not closed.", line_);
      take(end > 0 && contains("-+", rest_.substr(end - 1, 1)) ? end - 1 : end);
      close_tag("#}");
      return;
    }
    const std::string closing = opening == "{{" ? "}}" : "%}";
    const std::size_t first = tokens_.size();
    add(Kind::word, opening);
    int braces = 0;
    for (take_all(white_space); braces > 0 || !close_tag(closing); take_all(white_space)) {
      if (rest_.empty()) refuse("line {}: a tag is not closed.", tokens_[first].line);
      if (tokens_.size() - first > max_tag_tokens) refuse("line {}: a tag is too long.", line_);
      if (rest_.front() == '{') ++braces;
      if (rest_.front() == '}') --braces;
      read_token();
    }
    add(Kind::word, closing);
  }

  bool close_tag(const std::string& closing) {
    if (skip("-" + closing)) {
      take_all(white_space);
      return true;
    }
    if (skip("+" + closing)) return true;
    if (!skip(closing)) return false;
    if (closing != "}}") skip("\n");  // trim_blocks
    return true;
  }

  void read_token() {
    const char first = rest_.front();
    if (first == '"' || first == '\'') {
      read_string();
    } else if (digits.find(first) != std::string_view::npos) {
      std::string number(take_all(digits));
      if (rest_.starts_with('.') && rest_.substr(1, 1).find_first_of(digits) == 0) {
        number += take(rest_.find_first_not_of(digits, 1));
      }
      add(Kind::number, number);
    } else if (const std::string_view name = take_all(name_characters); !name.empty()) {
      add(Kind::word, name);
    } else {
      const bool is_pair = rest_.size() > 1 && contains(" == != <= >= // ** ", fmt::format(" {} ", rest_.substr(0, 2)));
      add(Kind::word, take(is_pair ? 2 : first_character(rest_).size()));
    }
  }

  void read_string() {
    const int line = line_;
    const std::string_view quote = take(1);
    std::string text;
    while (!skip(quote)) {
      if (rest_.empty()) refuse("line {}: a string is not closed.", line);
      text += skip("\\") ? read_escape() : std::string(take(1));
    }
    add(Kind::string, text);
  }

  std::string read_escape() {
    constexpr std::string_view letters = "ntrabfv\\'\"";
    constexpr std::string_view meanings = "\n\t\r\a\b\f\v\\'\"";
    const std::string_view letter = take(1);
    if (letter.empty() || letter == "\n") return "";
    if (contains(letters, letter)) return {meanings[letters.find(letter)]};
    if (contains("01234567N", letter)) refuse("line {}: the escape \\{} is not implemented.", line_, letter);
    if (!contains("xuU", letter)) return "\\" + std::string(letter);
    const std::string_view number = take(2U << std::string_view("xuU").find(letter));
    std::uint32_t code = 0;
    const bool whole = std::from_chars(number.begin(), number.end(), code, 16).ptr == number.end();
    if (!whole || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) refuse("line {}: a bad escape.", line_);
    return to_utf8(code);
  }

  std::string_view rest_;
  std::vector<Token> tokens_;
  int line_ = 1;
  bool at_line_start_ = true;
};

}  // namespace

Tokens::Tokens(std::string_view source) {
  if (!is_utf8(source)) refuse("it is not UTF-8.");
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);  // An editor's byte order mark.
  std::string text = replace_all(replace_all(source, "\r\n", "\n"), "\r", "\n");
  if (text.ends_with('\n')) text.pop_back();
  tokens_ = Lexer(text).run();
}

const Token& Tokens::peek(std::size_t ahead) const { return tokens_[std::min(place_ + ahead, tokens_.size() - 1)]; }

Token Tokens::next() {
  Token token = peek();
  ++place_;
  return token;
}

bool Tokens::at(std::string_view word, std::size_t ahead) const {
  return peek(ahead).kind == Kind::word && peek(ahead).text == word;
}

bool Tokens::at_name(std::size_t ahead) const {
  return peek(ahead).kind == Kind::word && peek(ahead).text.find_first_of(name_characters) == 0;
}

bool Tokens::accept(std::string_view word) {
  if (!at(word)) return false;
  ++place_;
  return true;
}

void Tokens::expect(std::string_view word) {
  if (!accept(word)) refuse_next(fmt::format("'{}'", word));
}

std::string Tokens::expect_name() {
  if (!at_name()) refuse_next("a name");
  return next().text;
}

void Tokens::refuse_next(std::string_view expected) const {
  const std::string found = peek().kind == Kind::end ? "the end" : describe_json(peek().text);
  refuse("line {}: expected {}, not {}.", peek().line, expected, found);
}

Tokens::Level::Level(Tokens& tokens) : tokens_(tokens) {
  if (++tokens_.depth_ > 64) refuse("line {}: it is nested too deeply.", tokens_.peek().line);
}

}  // namespace promptherd::jinja
