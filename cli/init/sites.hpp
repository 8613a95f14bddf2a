// The profiles in deploy/sites/, which the build embeds. Each defines [pools.gpu], and has a comment that starts with
// "Replace:" above each value that is the user's to choose.
#pragma once

#include <string>
#include <vector>

namespace promptherd::cli {

struct SitePool {
  struct Blank {
    std::string setting;  // The line as it stands in `text`.
    std::string advice;
  };

  std::string scheduler;
  std::string text;
  std::vector<Blank> blanks;
};

std::vector<std::string> site_names();

// The profile as [pools.NAME], and with `queue` unless that is empty. `site` may be spelled as people do, as in
// "Alibaba E-HPC". Refuses an unknown one.
SitePool site_pool(const std::string& site, const std::string& name, const std::string& queue);

}  // namespace promptherd::cli
