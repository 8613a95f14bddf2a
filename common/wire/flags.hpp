// Marks on a result that is done but doubtful.
#pragma once

#include <array>
#include <string_view>

#include "common/wire/request.hpp"

namespace promptherd::wire {

// A set of flags is stored as these bits.
inline constexpr int flag_cut = 1;
inline constexpr int flag_loop = 2;
inline constexpr int flag_empty = 4;
inline constexpr int flag_off_schema = 8;
inline constexpr int flag_input_cut = 16;
inline constexpr int all_flags = 31;

// In the order of the bits.
inline constexpr std::array<std::string_view, 5> flag_names = {"cut", "loop", "empty", "off_schema", "input_cut"};

// 0 for any other name.
int flag_named(std::string_view name);

// As a list of names.
Json names_of_flags(std::int64_t flags);

// Those that the result itself shows, which are all but off_schema.
int flags_of(const Result& result);

}  // namespace promptherd::wire
