#include "common/base/json.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// Copying and printing a value recurse, so depth is checked before a value exists.
bool too_deep(std::string_view text, int max_depth) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '[' || c == '{') {
      if (++depth > max_depth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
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
  if (too_deep(text, max_depth)) refuse("{} is nested more than {} levels deep. Flatten it.", what, max_depth);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    refuse("{} is not valid JSON ({}).", what, reason_of(error));
  }
}

Json try_parse_json(std::string_view text) {
  if (too_deep(text, max_json_depth)) return Json::value_t::discarded;
  return Json::parse(text, nullptr, false);
}

Json read_json_file(const std::filesystem::path& path) { return parse_json(read_file(path), path.string()); }

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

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
