#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace promptherd {

// A Unicode regular expression, written for Oniguruma as those in tokenizer.json are. Copies are cheap.
class Regex {
 public:
  // Refuses a pattern that does not compile.
  explicit Regex(std::string_view pattern);
  static Regex literal(std::string_view text);

  // The matches that are not empty, in order, as views of `text`, which must be valid UTF-8.
  std::vector<std::string_view> find_all(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace promptherd
