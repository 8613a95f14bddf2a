// What a shell may put at the cursor.
#pragma once

#include <string>
#include <vector>

#include "cli/completion/place.hpp"

namespace promptherd::cli {

struct Candidate {
  std::string word;
  std::string description{};
};

struct Offer {
  std::string kind = "words";  // Or "files" or "folders", which the shell finds by itself.
  std::vector<Candidate> candidates{};
};

// Campaigns, jobs and pools come from a server that is running. It starts none, and then offers none of them.
Offer make_offer(const Place& place, const std::vector<CommandSpec>& commands);

}  // namespace promptherd::cli
