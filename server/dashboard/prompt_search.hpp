#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/wire/ids.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// A prompt must meet all that is set.
struct PromptFilter {
  std::string state{};
  // A part, in any case, of its id, text, messages or error, or of its result's text, reasoning or tool calls.
  std::string text{};
  int flags = 0;  // Its result has one of them.
  bool starred = false;
  std::string choice{};    // The likeliest one.
  std::int64_t below = 0;  // That has a probability under so many per cent.
};

struct PromptSearch {
  CampaignId campaign = 0;
  PromptFilter filter{};
  // A cursor is a prompt's index, or else its result's place in the order of arrival. Then only prompts that have a
  // result are found.
  bool by_arrival = false;
  bool descending = false;
  std::int64_t cursor = 0;
  std::int64_t limit = 0;
  Duration patience{};
};

struct FoundPrompts {
  struct Hit {
    std::int64_t index = 0;
    std::int64_t cursor = 0;  // That of a search which starts with it.
  };

  std::vector<Hit> hits;
  std::optional<std::int64_t> next;      // Where to go on, if there may be more.
  std::optional<std::int64_t> beyond{};  // The index of the first hit beyond the limit, if it has come so far.
};

// Ends early, with fewer hits than the limit or none, when its patience is spent.
FoundPrompts search_prompts(Store& store, const PromptSearch& search);

// The cursor that follows that prompt, whether or not it meets the filter. Empty if nothing can.
std::optional<std::int64_t> cursor_after(Database& db, const PromptSearch& search, std::int64_t index);

}  // namespace promptherd
