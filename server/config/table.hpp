#pragma once

#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/json.hpp"

namespace promptherd {

// Reads the keys of one TOML table, leaving a target as it is where its key is absent. Each call refuses a bad value
// by its place.
class Table {
 public:
  // Refuses a key that is not among `keys`. `table` outlives this.
  Table(const Json& table, std::string name, const std::vector<std::string>& keys);

  bool has(std::string_view key) const { return find_member(table_, key) != nullptr; }
  const Json& at(std::string_view key) const { return table_.at(key); }

  // Text is one line.
  void read(std::string_view key, std::string& target, const std::vector<std::string>& choices = {}) const;
  void read(std::string_view key, std::vector<std::string>& target, const std::vector<std::string>& choices = {}) const;
  void read(std::string_view key, bool& target) const;
  void read(std::string_view key, int& target, int lowest, int highest) const;
  void read(std::string_view key, Duration& target, Duration shortest) const;

  // For a value that stands bare in a scheduler's directive.
  void read_word(std::string_view key, std::string& target) const;

  // "'gpus' in [pools.a]"
  std::string place(std::string_view key) const;

 private:
  void check(std::string_view key, const std::string& text, const std::vector<std::string>& choices) const;

  const Json& table_;
  std::string name_;
};

}  // namespace promptherd
