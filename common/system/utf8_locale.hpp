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
  // Where the locale is missing this is null, which makes uselocale change nothing.
  static inline locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);

  locale_t before_ = uselocale(utf8);
};

}  // namespace promptherd
