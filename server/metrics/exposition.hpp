// Prometheus's text format.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace promptherd {

// A family whose name ends in _total is a counter, and any other a gauge. The prefix promptherd_ is added.
struct Family {
  std::string_view name;
  std::string_view help;
};

// Values may hold anything. They are escaped, and long ones are cut.
using Labels = std::vector<std::pair<std::string_view, std::string>>;

class Exposition {
 public:
  // In any order.
  void add(const Family& family, const Labels& labels, double value);

  std::string text() const;

 private:
  std::map<std::string_view, std::string> families_;
};

}  // namespace promptherd
