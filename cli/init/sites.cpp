#include "cli/init/sites.hpp"

#include <map>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/toml.hpp"

namespace promptherd::cli {
namespace {

constexpr std::string_view blank_mark = "# Replace: ";

const std::map<std::string, std::string>& profiles() {
  static const std::map<std::string, std::string> by_name = {
#include "sites.inc"
  };
  return by_name;
}

const std::string& find_profile(const std::string& site) {
  static const std::map<std::string, std::string> other_names = {{"ehpc", "alibaba"},  {"aliyun", "alibaba"},
                                                                 {"ific", "artemisa"}, {"lxplus", "cern"},
                                                                 {"ocs", "gridware"},  {"opencluster", "gridware"}};
  std::string letters = lower_case(site);
  std::erase_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; });
  for (const auto& [name, profile] : profiles()) {
    if (letters.starts_with(name)) return profile;
  }
  for (const auto& [other, name] : other_names) {
    if (letters.starts_with(other)) return profiles().at(name);
  }
  refuse("there is no profile for the site '{}'. {} Without --site, init asks the scheduler.", shorten(site, 60),
         suggest(lower_case(site), site_names()));
}

// Takes out the profile's own queue, with the comment above it, and puts this one after the scheduler.
std::string with_queue(std::string text, const std::string& queue) {
  for (const std::string_view start : {"\nqueue = ", "\n# queue = "}) {
    const auto line = text.find(start);
    if (line == std::string::npos) continue;
    const auto comment = text.rfind('\n', line - 1);
    text.erase(comment, text.find('\n', line + 1) - comment);
  }
  return text.insert(text.find('\n', text.find("\nscheduler = ") + 1), "\nqueue = " + toml_string(queue));
}

}  // namespace

std::vector<std::string> site_names() {
  std::vector<std::string> names;
  for (const auto& [name, profile] : profiles()) names.push_back(name);
  return names;
}

SitePool site_pool(const std::string& site, const std::string& name, const std::string& queue) {
  SitePool pool{.text = replace_all(find_profile(site), "[pools.gpu", "[pools." + name)};
  if (!queue.empty()) pool.text = with_queue(pool.text, queue);
  std::string previous;
  for (const std::string& line : split(pool.text, '\n')) {
    if (line.starts_with("scheduler = ")) pool.scheduler = split(line, '"').at(1);
    if (previous.starts_with(blank_mark)) pool.blanks.push_back({line, previous.substr(blank_mark.size())});
    previous = line;
  }
  return pool;
}

}  // namespace promptherd::cli
