#include "server/config/table.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/system/units.hpp"

namespace promptherd {

Table::Table(const Json& table, std::string name, const std::vector<std::string>& keys)
    : table_(table), name_(std::move(name)) {
  expect_keys(table, name_, keys);
}

void Table::read(std::string_view key, std::string& target, const std::vector<std::string>& choices) const {
  if (!has(key)) return;
  target = expect_string(at(key), place(key));
  check(key, target, choices);
}

void Table::read(std::string_view key, std::vector<std::string>& target,
                 const std::vector<std::string>& choices) const {
  if (!has(key)) return;
  target = expect_strings(at(key), place(key));
  for (const std::string& text : target) check(key, text, choices);
}

void Table::read(std::string_view key, bool& target) const {
  if (has(key)) target = expect_boolean(at(key), place(key));
}

void Table::read(std::string_view key, int& target, int lowest, int highest) const {
  if (has(key)) target = static_cast<int>(expect_integer(at(key), place(key), lowest, highest));
}

void Table::read(std::string_view key, Duration& target, Duration shortest) const {
  if (has(key)) target = expect_duration(at(key), place(key), shortest);
}

void Table::read_word(std::string_view key, std::string& target) const {
  read(key, target);
  if (target.find_first_of(" \t\"'#$\\") != std::string::npos)
    refuse("{} holds a space, a quote, #, $ or a backslash, which the scheduler would misread. Remove it.", place(key));
}

std::string Table::place(std::string_view key) const { return fmt::format("'{}' in {}", key, name_); }

void Table::check(std::string_view key, const std::string& text, const std::vector<std::string>& choices) const {
  if (std::ranges::any_of(text, [](char c) { return c == '\n' || c == '\r' || c == '\0'; })) {
    refuse("{} holds a line break. Keep each value on one line.", place(key));
  }
  expect_choice(text, place(key), choices);
}

}  // namespace promptherd
