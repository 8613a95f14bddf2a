#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace promptherd {

// Keeps the order of keys, so users get their metadata back as they wrote it. Finding a key takes linear
// time, so a large table such as a vocabulary belongs in nlohmann::json.
using Json = nlohmann::ordered_json;

// For what users and engines write. Our own messages wrap such values, and so may go deeper.
inline constexpr int max_json_depth = 64;
inline constexpr int max_message_depth = 2 * max_json_depth;

// Refuses malformed or too deeply nested text. `what` names it in the message, as in "line 3 of a.jsonl".
Json parse_json(std::string_view text, std::string_view what, int max_depth = max_json_depth);

// Returns a value for which is_discarded() holds where parse_json would refuse.
Json try_parse_json(std::string_view text);

Json read_json_file(const std::filesystem::path& path);

// One line, unless `indent` is given. Bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& value, int indent = -1);

// A short rendering for error messages.
std::string describe_json(const Json& value);

// The member, or nullptr if it is absent or null, or if `object` is no object.
const Json* find_member(const Json& object, std::string_view key);

// Each of these refuses a value of another type or range, and calls it `what`.
std::string expect_string(const Json& value, std::string_view what);
bool expect_boolean(const Json& value, std::string_view what);
std::int64_t expect_integer(const Json& value, std::string_view what, std::int64_t lowest, std::int64_t highest);
const Json& expect_object(const Json& value, std::string_view what);

// A lone string counts as a list of one.
std::vector<std::string> expect_strings(const Json& value, std::string_view what);

// Refuses text that is not among `choices`, unless there are none.
void expect_choice(std::string_view text, std::string_view what, const std::vector<std::string>& choices,
                   std::string_view field = {});

// Refuses empty text and a zero byte. It does not quote the text, which may be a secret.
void expect_filled(std::string_view text, std::string_view what);

// Refuses anything but an object whose keys are all among `known`. The error names `field`, or else the unknown key.
void expect_keys(const Json& object, std::string_view what, const std::vector<std::string>& known,
                 std::string_view field = {});

}  // namespace promptherd
