#include "worker/engine/template/template.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "worker/engine/crate/template.hpp"
#include "worker/engine/template/functions.hpp"

namespace promptherd::jinja {
namespace {

constexpr std::size_t max_source_bytes = 100'000;  // Compiling takes quadratic time in the length of an expression.

// Enough for a template that looks through all the messages for each of them.
std::uint64_t fuel_for(std::size_t input_bytes) {
  return std::min<std::uint64_t>(400'000 + 32 * input_bytes, 16'000'000);
}

bool answer_call(crate::Slice<char> call, crate::Sink sink) noexcept {
  try {
    sink.assign(sink.target,
                crate::lend(call_function(parse_json({call.data, call.size}, "a value", max_message_depth))));
    return true;
  } catch (const std::exception& error) {
    sink.assign(sink.target, crate::lend(error.what()));
    return false;
  }
}

// transformers' tag {% generation %} marks the assistant's words for training, and otherwise only opens a scope.
std::string without_generation_tags(std::string source) {
  constexpr std::string_view tag = "generation";
  for (std::size_t at = source.find("{%"); at != std::string::npos; at = source.find("{%", at)) {
    at = std::min(source.find_first_not_of("+- \t\n", at + 2), source.size());
    if (source.compare(at, 3, "end") == 0) at += 3;
    if (source.compare(at, tag.size(), tag) == 0) source.replace(at, tag.size(), "with");
  }
  return source;
}

// minijinja knows no \U0001F642, so each in a tag becomes the escapes of UTF-16.
std::string without_long_escapes(std::string source) {
  bool in_tag = false;
  for (std::size_t at = 0; at + 1 < source.size(); ++at) {
    const std::string_view two = std::string_view(source).substr(at, 2);
    if (two == "{{" || two == "{%" || two == "}}" || two == "%}") in_tag = two[0] == '{';
    if (!in_tag || two[0] != '\\') continue;
    std::uint32_t code = 0;
    const std::string digits = source.substr(at + 2, 8);
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
    if (two[1] == 'U' && end == digits.data() + 8) {
      const std::uint32_t beyond = code - 0x10000;
      source.replace(at, 10,
                     code < 0x10000
                         ? fmt::format("\\u{:04x}", code)
                         : fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + (beyond >> 10U), 0xDC00 + (beyond & 0x3FFU)));
    }
    ++at;
  }
  return source;
}

[[noreturn]] void refuse_with(const std::string& failure) {
  const Json error = try_parse_json(failure);
  if (!error.is_object()) refuse("{}.", shorten(failure, 300));
  const std::string kind = text_or_empty(error, "kind");
  std::string cause = text_or_empty(error, "detail");
  const std::vector<std::string> words = split(cause, ' ');
  if (contains(kind + cause, "out of fuel")) {
    cause = "it runs for too long, or a value grows too large";
  } else if (kind.starts_with("unknown ") && cause.ends_with(" is unknown") && words.size() > 2) {
    cause = fmt::format("the {} '{}' is not implemented", kind.substr(kind.find(' ') + 1), words[words.size() - 3]);
  } else if (kind != "invalid operation" || cause.empty()) {
    cause = kind + (cause.empty() ? "" : ": " + cause);
  }
  const Json* line = find_member(error, "line");
  refuse("{}{}{}", line != nullptr ? fmt::format("line {}: ", dump_json(*line)) : "", shorten(cause, 400),
         cause.ends_with('.') ? "" : ".");
}

}  // namespace

Template::Template(std::string source) : source_(std::move(source)) {
  if (source_.size() > max_source_bytes) refuse("it is longer than {}.", format_bytes(max_source_bytes));
  const std::string text =
      without_long_escapes(without_generation_tags(replace_all(replace_all(source_, "\r\n", "\n"), "\r", "\n")));
  std::string failure;
  crate::Template* parsed = crate::template_new(crate::lend(text), answer_call, crate::into(failure));
  if (parsed == nullptr) refuse_with(failure);
  parsed_ = std::shared_ptr<crate::Template>(parsed, crate::template_free);
}

std::string Template::render(const Json& variables) const {
  const std::string input = dump_json(variables);
  std::string text;
  if (!crate::template_render(parsed_.get(), crate::lend(input), fuel_for(input.size()), crate::into(text)))
    refuse_with(text);
  return text;
}

}  // namespace promptherd::jinja
