#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace promptherd::jinja {

struct Token {
  // A word is a name, a keyword or a symbol, the tags' own {{, }}, {% and %} included.
  enum class Kind { text, word, string, number, end };

  Kind kind = Kind::end;
  std::string text;  // Of a string, without its quotes and escapes.
  int line = 0;
};

// A template's tokens, without comments and the white space that its tags strip, to be read once from the front.
class Tokens {
 public:
  explicit Tokens(std::string_view source);

  const Token& peek(std::size_t ahead = 0) const;
  Token next();

  bool at(std::string_view word, std::size_t ahead = 0) const;
  bool at_name(std::size_t ahead = 0) const;

  // Moves past `word` if it comes next.
  bool accept(std::string_view word);
  void expect(std::string_view word);
  std::string expect_name();
  [[noreturn]] void refuse_next(std::string_view expected) const;

  // Held by a parser for each level that it descends. It refuses a depth that would endanger the stack.
  class Level {
   public:
    explicit Level(Tokens& tokens);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --tokens_.depth_; }

   private:
    Tokens& tokens_;
  };

 private:
  std::vector<Token> tokens_;
  std::size_t place_ = 0;
  int depth_ = 0;
};

}  // namespace promptherd::jinja
