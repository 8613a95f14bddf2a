// Who has which tokens of the KV cache. A sequence keeps one unbroken stretch, where attention reads it in place.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace promptherd {

struct Stretch {
  std::int64_t start = 0;
  std::int64_t size = 0;

  std::int64_t end() const { return start + size; }
};

class CacheSpace {
 public:
  explicit CacheSpace(std::int64_t tokens) : free_{{0, tokens}} {}

  // The lowest that fits, so that memory which is never needed is never touched. It starts with a block.
  std::optional<Stretch> take(std::int64_t tokens);

  bool fits(std::int64_t tokens) const;

  // It may be a part of one, in whole blocks.
  void give_back(Stretch stretch);

 private:
  std::map<std::int64_t, std::int64_t> free_;  // Sizes by start. No two touch.
};

}  // namespace promptherd
