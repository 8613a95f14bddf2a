#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/wire/ids.hpp"
#include "server/store/store.hpp"

namespace promptherd {

struct PromptSearch {
  CampaignId campaign = 0;
  std::string state{};
  std::string text{};         // A part of the prompt or of the result, in any case of ASCII letters.
  bool newest_first = false;  // Then only prompts that have a result are found. Else they come in input order.
  std::int64_t cursor = 0;
  std::int64_t limit = 0;
  Duration patience{};
  int flags = 0;  // If not 0, only results that have one of them.
};

struct FoundPrompts {
  struct Hit {
    std::int64_t index = 0;
    std::int64_t cursor = 0;  // That of a search which starts with it.
  };

  std::vector<Hit> hits;
  std::optional<std::int64_t> next;  // Where to go on, if there may be more.
};

// Ends early, with fewer hits than the limit or none, when its patience is spent.
FoundPrompts search_prompts(Store& store, const PromptSearch& search);

}  // namespace promptherd
