#include "worker/engine/text/cache_space.hpp"

#include <algorithm>
#include <iterator>

#include "worker/engine/kernels/kernels.hpp"

namespace promptherd {

std::optional<Stretch> CacheSpace::take(std::int64_t tokens) {
  const auto found = std::ranges::find_if(free_, [&](const auto& gap) { return gap.second >= tokens; });
  if (found == free_.end()) return std::nullopt;
  const auto [start, size] = *found;
  const Stretch taken{start, std::min(kernels::in_whole_blocks(tokens), size)};
  free_.erase(found);
  if (taken.size < size) free_[taken.end()] = size - taken.size;
  return taken;
}

bool CacheSpace::fits(std::int64_t tokens) const {
  return std::ranges::any_of(free_, [&](const auto& gap) { return gap.second >= tokens; });
}

void CacheSpace::give_back(Stretch stretch) {
  if (const auto after = free_.extract(stretch.end())) stretch.size += after.mapped();
  const auto placed = free_.emplace(stretch.start, stretch.size).first;
  if (placed == free_.begin()) return;
  if (const auto before = std::prev(placed); before->first + before->second == stretch.start) {
    before->second += stretch.size;
    free_.erase(placed);
  }
}

}  // namespace promptherd
