// A message may mention a campaign's fields, which each client words in its own terms. In the format string of a
// message such a mention is marked:
//
//   marked                    the command line        the API
//   <<@header_line>>          --header-line           'header_line'
//   <<@quoting none>>         --quoting none          'quoting' set to none
//   <<@Pass quoting none>>    Pass --quoting none     Set 'quoting' to none
#pragma once

#include <fmt/format.h>

#include "common/base/json.hpp"

namespace promptherd {

// Formats a message. Only the marks of the format string count, so an argument that holds "<<@x>>" stays as it is. An
// argument that was itself made by this keeps its mentions.
std::string format_marked(fmt::string_view message, fmt::format_args arguments);

template <class... Args>
std::string marked(fmt::format_string<Args...> message, Args&&... arguments) {
  return format_marked(message, fmt::make_format_args(arguments...));
}

inline std::string mention(std::string_view field) { return marked("<<@{}>>", field); }

// A list of texts and of mentions: {field}, with `value` and `verb` ("pass" or "Pass") where it has them.
Json parts_of(std::string_view marked);

using MentionWording = std::string (*)(const std::string& field, const std::string& value, const std::string& verb);
std::string join_parts(const Json& parts, MentionWording word);

std::string word_as_key(const std::string& field, const std::string& value, const std::string& verb);
std::string in_api_terms(std::string_view marked);

}  // namespace promptherd
