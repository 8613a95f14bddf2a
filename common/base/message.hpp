// A message may mention a campaign's fields, which each client words in its own terms. In our sources such a mention
// is marked:
//
//   marked                    the command line        the API
//   <<@header_line>>          --header-line           'header_line'
//   <<@quoting none>>         --quoting none          'quoting' set to none
//   <<@Pass quoting none>>    Pass --quoting none     Set 'quoting' to none
#pragma once

#include "common/base/json.hpp"

namespace promptherd {

// A list of texts and of mentions: {field}, with `value` and `verb` ("pass" or "Pass") where it has them.
Json parts_of(std::string_view marked);

using MentionWording = std::string (*)(const std::string& field, const std::string& value, const std::string& verb);
std::string join_parts(const Json& parts, MentionWording word);

std::string in_api_terms(std::string_view marked);

}  // namespace promptherd
