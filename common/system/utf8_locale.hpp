#pragma once

#include <clocale>

namespace promptherd {

// While it lives, the C library takes this thread's text for UTF-8, if the system has such a locale. That is the only
// way to tell libarchive what a name is written in.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(before_); }

 private:
  static locale_t find() {
    static locale_t plain = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    static locale_t found = plain != nullptr ? plain : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
    return found;
  }

  locale_t before_ = uselocale(find());
};

}  // namespace promptherd
