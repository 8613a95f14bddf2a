// What all calls into the Rust crate in this folder have in common. The crate wraps Hugging Face's `tokenizers`,
// `minijinja` and `llguidance`. A call that fails, or panics, returns false or null and leaves its message in the sink.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace promptherd::crate {

// Items that are lent for the length of a call.
template <class Item>
struct Slice {
  const Item* data;
  std::size_t size;
};

template <class Item>
Slice<Item> lend(std::span<const Item> items) {
  return {items.data(), items.size()};
}

inline Slice<char> lend(std::string_view text) { return {text.data(), text.size()}; }

struct Sink {
  void (*assign)(void* target, Slice<char> bytes) noexcept;
  void* target;
};

// The call's output, or its error, replaces the content of `target`.
inline Sink into(std::string& target) {
  return {
      [](void* text, Slice<char> bytes) noexcept { static_cast<std::string*>(text)->assign(bytes.data, bytes.size); },
      &target};
}

}  // namespace promptherd::crate
