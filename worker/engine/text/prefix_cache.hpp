// Finds the start of a prompt in the KV cache by its content, so that it is copied and not computed again.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "worker/engine/text/cache_space.hpp"
#include "worker/engine/text/predictor.hpp"

namespace promptherd {

// Hands out the stretches of a predictor's cache. A prompt stays where it is after its sequence has left, until the
// room is needed. The least recently used then loses its tail, which no other prompt has shared, and only later the
// rest. Prompts are sorted by content, so the longest match is always a neighbour.
class PrefixCache {
 public:
  // One number for each token of a prompt. Two keys start alike as far as their keys and values in the cache do.
  using Key = std::vector<std::int64_t>;

  struct Entry {
    Stretch stretch;
    std::int64_t cached = 0;  // How many of its tokens others may copy. A running sequence's owner raises it.
    std::int64_t shared = 0;  // The most that it has copied from another, or another from it.
    std::int64_t used_at = 0;
  };

  // A running sequence's entry, until it is released.
  using Slot = std::multimap<Key, Entry>::iterator;

  // The predictor outlives it. Prompts that have left take up at most `most_kept` tokens.
  PrefixCache(Predictor& predictor, std::int64_t most_kept);

  // A stretch of `size` tokens that starts with what the cache has of the key. `usable` shortens a match to one that
  // the sequence can go on from. Empty if there is no room, or if a running sequence is about to have a longer match.
  std::optional<Slot> admit(Key key, std::int64_t size, const std::function<std::int64_t(std::int64_t)>& usable);

  // Moves the first `tokens` to a stretch of `size`. Without room for one it changes nothing, and returns false.
  bool grow(Slot slot, std::int64_t size, std::int64_t tokens);

  void release(Slot slot);

 private:
  using Entries = std::multimap<Key, Entry>;

  bool has_room(std::int64_t size, const Entry* leaving) const;
  Stretch take(std::int64_t size);
  std::map<std::int64_t, Slot>& queue_of(Slot slot);
  void note_use(Slot slot, std::int64_t shared, std::int64_t time);
  Entries::node_type remove(Slot slot);
  void keep(Entries::node_type node, std::int64_t tokens);
  void shed();

  Predictor& predictor_;
  CacheSpace space_;
  Entries running_;
  Entries kept_;
  // The kept ones by their last use: those with a short tail, with a long one, and with none.
  std::array<std::map<std::int64_t, Slot>, 3> queues_;
  std::int64_t most_kept_;
  std::int64_t kept_tokens_ = 0;
  std::int64_t clock_ = 0;
};

}  // namespace promptherd
