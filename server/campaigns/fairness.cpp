#include "server/campaigns/fairness.hpp"

#include <algorithm>
#include <tuple>

namespace promptherd {

std::size_t choose_campaign(std::span<const Contender> contenders, Duration turn_so_far) {
  const auto rank = [&](const Contender& contender) {
    const bool must_yield = turn_so_far >= turn_length && contender.other_workers == 0;
    const bool keeps_worker = contender.engine_loaded && !must_yield;
    return std::tuple(contender.other_workers, !keeps_worker, contender.progressed_at);
  };
  return static_cast<std::size_t>(std::ranges::min_element(contenders, {}, rank) - contenders.begin());
}

}  // namespace promptherd
