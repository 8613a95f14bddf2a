#include "server/config/directives.hpp"

#include <algorithm>
#include <map>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

bool is_among(const std::string& word, std::string_view words) {
  return contains(fmt::format(" {} ", words), " " + word + " ");
}

// A job is found by its name, is one process, and keeps its log in its folder.
bool is_reserved(const std::string& scheduler, const std::string& directive) {
  if (scheduler == "htcondor") {
    return is_among(key_of_directive(directive),
                    "executable arguments output error initialdir initial_dir transfer_input_files +promptherdjob");
  }
  return std::ranges::any_of(split(directive, ' '), [&](const std::string& word) {
    if (scheduler == "gridengine") return is_among(word, "-N -o -e -j -wd -t -b -S -sync -terse");
    return is_among(word.substr(0, word.starts_with("--") ? word.find('=') : 2),
                    "-J --job-name -o --output -e --error -D --chdir -a --array --wrap -W --wait -Q --quiet");
  });
}

std::string value_of(const std::string& directive) {
  return std::string(trim(directive.substr(directive.find('=') + 1)));
}

}  // namespace

void check_directives(const std::string& scheduler, const std::vector<std::string>& directives,
                      const std::string& place) {
  for (const std::string& directive : directives) {
    if (scheduler == "htcondor" ? !contains(directive, "=") || contains(key_of_directive(directive), " ")
                                : !directive.starts_with('-')) {
      const char* const option = scheduler == "slurm" ? "--account=lab" : "-P lab";
      refuse("{} holds '{}'. Write each as an option, such as '{}'.", place, directive,
             scheduler == "htcondor" ? "+testJob = True" : option);
    }
    if (is_reserved(scheduler, directive)) {
      refuse("{} holds '{}', which promptherd must decide itself. Remove it.", place, directive);
    }
    // HTCondor would take it for the name of an attribute, and say nothing.
    if (key_of_directive(directive) == "+jobflavour" && !value_of(directive).starts_with('"')) {
      refuse("{} holds a flavour without quotes. Write '+JobFlavour = \"{}\"'.", place, value_of(directive));
    }
    if (directive.starts_with("--container-image")) {
      refuse(
          "{} holds '{}', which would put the worker in the container too. Use the pool's container table, with "
          "runtime = \"pyxis\".",
          place, directive);
    }
  }
}

std::string key_of_directive(const std::string& directive) {
  const std::string key = lower_case(trim(directive.substr(0, directive.find('='))));
  return key.starts_with("my.") ? "+" + key.substr(3) : key;
}

bool sets_time_limit(const std::string& scheduler, const std::vector<std::string>& directives) {
  return std::ranges::any_of(directives, [&](const std::string& directive) {
    if (scheduler == "htcondor") return key_of_directive(directive) == "periodic_remove";
    if (scheduler == "gridengine") return contains(directive, "h_rt=");
    return std::ranges::any_of(split(directive, ' '), [](const std::string& word) {
      return word.starts_with("-t") || word.substr(0, word.find('=')) == "--time";
    });
  });
}

std::optional<Duration> flavour_walltime(const std::vector<std::string>& directives) {
  static const std::map<std::string, Duration> flavours = {
      {"espresso", 20min}, {"microcentury", 1h}, {"longlunch", 2h}, {"workday", 8h},
      {"tomorrow", 24h},   {"testmatch", 72h},   {"nextweek", 168h}};
  for (const std::string& directive : directives) {
    if (key_of_directive(directive) != "+jobflavour") continue;
    const auto found = flavours.find(lower_case(replace_all(value_of(directive), "\"", "")));
    if (found != flavours.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace promptherd
