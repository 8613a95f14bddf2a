// Two campaigns side by side. Prompts are aligned by their ids if both have some, and else by their text. Equal ones
// pair up in order.
#pragma once

#include "server/export/source.hpp"

namespace promptherd {

class Comparison {
 public:
  // It reads both, in short steps, and takes about 40 bytes for each prompt.
  Comparison(Store& store, CampaignId a, CampaignId b);

  // {a, b, aligned_by, settings: [{name, a, b}], counts}
  Json summary() const;

  // The pair at `place` in the first campaign's order, followed by what only the second has: {verdict, a, b}. The
  // verdict is same, different, unfinished, only_a or only_b.
  Json pair_at(std::size_t place) const;

  // The first place from `first` on that has the verdict, or any if that is empty.
  std::optional<std::size_t> find(std::size_t first, std::string_view verdict) const;

 private:
  struct Pair {
    std::int32_t a = -1;
    std::int32_t b = -1;
    std::uint8_t verdict = 0;
  };

  Store& store_;
  std::array<CampaignId, 2> ids_;
  bool by_id_ = false;
  std::vector<Pair> pairs_;
};

const std::vector<std::string>& comparison_verdicts();

}  // namespace promptherd
