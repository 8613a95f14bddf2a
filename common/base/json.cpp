#include "common/base/json.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/json_numbers.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

struct Outline {
  bool is_too_deep = false;
  bool has_long_number = false;  // One with so many digits that it may lie beyond 64 bits.
};

// Copying and printing a value recurse, so depth is checked before a value exists.
Outline outline_of(std::string_view text, int max_depth) {
  Outline outline;
  int depth = 0;
  int digits = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
      continue;
    }
    digits = c >= '0' && c <= '9' ? digits + 1 : 0;
    if (digits == 19) outline.has_long_number = true;
    in_string = c == '"';
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > max_depth) return {.is_too_deep = true};
  }
  return outline;
}

// The library's builder of values, but for long integers.
struct ExactReader : nlohmann::detail::json_sax_dom_parser<Json, decltype(nlohmann::detail::input_adapter(""))> {
  using json_sax_dom_parser::json_sax_dom_parser;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the parser is a template, and calls this one.
  bool number_float(double rounded, const std::string& text) {
    Json exact = exact_number(rounded, text);
    return exact.is_binary() ? binary(exact.get_binary()) : json_sax_dom_parser::number_float(rounded, text);
  }
};

Json parse_outlined(std::string_view text, const Outline& outline, bool throws) {
  if (!outline.has_long_number) return Json::parse(text, nullptr, throws);
  Json value;
  ExactReader reader(value, throws);
  return Json::sax_parse(text, &reader) ? std::move(value) : Json(Json::value_t::discarded);
}

void write_exactly(const Json& value, int indent, int depth, bool ascii, std::string& out) {
  if (is_long_integer(value)) {
    out.append(value.get_binary().begin(), value.get_binary().end());
    return;
  }
  if (!value.is_structured() || value.empty()) {
    out += value.dump(-1, ' ', ascii, Json::error_handler_t::replace);
    return;
  }
  const auto break_line = [&](int level) {
    if (indent >= 0) out.append("\n").append(static_cast<std::size_t>(indent) * static_cast<std::size_t>(level), ' ');
  };
  out += value.is_object() ? '{' : '[';
  for (auto member = value.begin(); member != value.end(); ++member) {
    if (member != value.begin()) out += ',';
    break_line(depth + 1);
    if (value.is_object()) {
      write_exactly(member.key(), indent, depth, ascii, out);
      out += indent >= 0 ? ": " : ":";
    }
    write_exactly(*member, indent, depth + 1, ascii, out);
  }
  break_line(depth);
  out += value.is_object() ? '}' : ']';
}

// The library writes a binary value as an object with the key "subtype". Its writer is the faster one, so it goes
// first.
std::string dump_exactly(const Json& value, int indent, bool ascii) {
  std::string text = value.dump(indent, ' ', ascii, Json::error_handler_t::replace);
  if (!contains(text, "btype\":")) return text;
  text.clear();
  write_exactly(value, indent, 0, ascii, text);
  return text;
}

// The library's message without its code, and without its quote of the input, which may be a prompt.
std::string reason_of(const Json::exception& error) {
  std::string_view reason = error.what();
  reason.remove_prefix(reason.find("] ") + 2);
  reason = reason.substr(0, reason.find("; last read"));
  return replace_all(replace_all(reason, "parse error at line 1, ", "at "), "parse error ", "");
}

}  // namespace

Json parse_json(std::string_view text, std::string_view what, int max_depth) {
  const Outline outline = outline_of(text, max_depth);
  if (outline.is_too_deep) refuse("{} is nested more than {} levels deep. Flatten it.", what, max_depth);
  try {
    return parse_outlined(text, outline, true);
  } catch (const Json::exception& error) {
    refuse("{} is not valid JSON ({}).", what, reason_of(error));
  }
}

Json try_parse_json(std::string_view text) {
  const Outline outline = outline_of(text, max_json_depth);
  return outline.is_too_deep ? Json(Json::value_t::discarded) : parse_outlined(text, outline, false);
}

bool is_long_integer(const Json& value) { return value.is_binary() && !value.get_binary().has_subtype(); }

Json exact_number(double rounded, std::string_view text) {
  if (text.find_first_not_of("-0123456789") != std::string_view::npos) return rounded;
  return Json::binary(std::vector<std::uint8_t>(text.begin(), text.end()));
}

Json read_json_file(const std::filesystem::path& path) { return parse_json(read_file(path), path.string()); }

std::string dump_json(const Json& value, int indent) { return dump_exactly(value, indent, false); }

std::string dump_ascii_json(const Json& value) { return dump_exactly(value, -1, true); }

std::string describe_json(const Json& value) { return shorten(dump_json(value), 60); }

const Json* find_member(const Json& object, std::string_view key) {
  if (!object.is_object()) return nullptr;
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::string expect_string(const Json& value, std::string_view what) {
  if (!value.is_string()) refuse("{} must be text, not {}.", what, describe_json(value));
  return value.get<std::string>();
}

bool expect_boolean(const Json& value, std::string_view what) {
  if (!value.is_boolean()) refuse("{} must be true or false, not {}.", what, describe_json(value));
  return value.get<bool>();
}

std::int64_t expect_integer(const Json& value, std::string_view what, std::int64_t lowest, std::int64_t highest) {
  // pandas turns a column of integers with a gap into floats, so 3.0 counts as whole.
  const double number = value.is_number() ? value.get<double>() : std::nan("");
  if (number != std::floor(number) || number < static_cast<double>(lowest) || number > static_cast<double>(highest)) {
    refuse("{} must be a whole number from {} to {}, not {}.", what, lowest, highest, describe_json(value));
  }
  return value.get<std::int64_t>();
}

const Json& expect_object(const Json& value, std::string_view what) {
  if (!value.is_object()) refuse("{} must be an object of keys and values, not {}.", what, describe_json(value));
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): callers check what they keep.
}

std::vector<std::string> expect_strings(const Json& value, std::string_view what) {
  if (value.is_string()) return {value.get<std::string>()};
  if (!value.is_array() || !std::ranges::all_of(value, [](const Json& item) { return item.is_string(); })) {
    refuse("{} must be text or a list of texts, not {}.", what, describe_json(value));
  }
  return value.get<std::vector<std::string>>();
}

void expect_choice(std::string_view text, std::string_view what, const std::vector<std::string>& choices,
                   std::string_view field) {
  if (!choices.empty() && !is_listed(text, choices))
    refuse_field(field, "{} cannot be '{}'. {}", what, shorten(text, 60), suggest(text, choices));
}

void expect_filled(std::string_view text, std::string_view what) {
  if (text.empty()) refuse("{} is empty. Give it a value, or leave it out.", what);
  if (text.find('\0') != std::string_view::npos) refuse("{} holds a zero byte. Remove it.", what);
}

void expect_keys(const Json& object, std::string_view what, const std::vector<std::string>& known,
                 std::string_view field) {
  if (!object.is_object()) checking_field(field, [&] { expect_object(object, what); });
  for (const auto& member : object.items()) {
    if (!is_listed(member.key(), known)) {
      refuse_field(field.empty() ? member.key() : field, "{} has an unknown key '{}'. {}", what,
                   shorten(member.key(), 60), suggest(member.key(), known));
    }
  }
}

}  // namespace promptherd
