#include "worker/engine/text/prefix_cache.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "worker/engine/kernels/kernels.hpp"

namespace promptherd {
namespace {

// Fewer tokens are computed sooner than they are copied, waited for or kept.
constexpr std::int64_t least_shared = 16;

// How fast the entries of each queue age. A short tail costs a whole copy of its prefix, and a long one may be a prefix
// that has been seen only once so far.
constexpr std::array<std::int64_t, 3> ageing = {256, 16, 1};

struct Neighbour {
  PrefixCache::Slot slot;
  std::int64_t common;
};

std::vector<Neighbour> neighbours_of(const PrefixCache::Key& key,
                                     std::multimap<PrefixCache::Key, PrefixCache::Entry>& entries) {
  std::vector<Neighbour> found;
  const auto add = [&](PrefixCache::Slot slot) {
    found.push_back({slot, std::ranges::mismatch(key, slot->first).in1 - key.begin()});
  };
  const auto after = entries.lower_bound(key);
  if (after != entries.end()) add(after);
  if (after != entries.begin()) add(std::prev(after));
  return found;
}

bool is_nearly_all(std::int64_t part, std::int64_t whole) { return part + least_shared > whole; }

}  // namespace

PrefixCache::PrefixCache(Predictor& predictor, std::int64_t most_kept)
    : predictor_(predictor), space_(predictor.cache_tokens()), most_kept_(most_kept) {}

std::optional<PrefixCache::Slot> PrefixCache::admit(Key key, std::int64_t size,
                                                    const std::function<std::int64_t(std::int64_t)>& usable) {
  Slot source;
  bool is_kept = false;
  std::int64_t copied = 0;
  std::int64_t coming = 0;
  for (Entries* entries : {&kept_, &running_}) {
    for (const auto [slot, common] : neighbours_of(key, *entries)) {
      coming = std::max(coming, usable(common));
      if (const std::int64_t there = usable(std::min(common, slot->second.cached));
          there >= least_shared && there > copied) {
        source = slot;
        is_kept = entries == &kept_;
        copied = there;
      }
    }
  }
  if (!is_nearly_all(copied, coming) || !has_room(size, nullptr)) return std::nullopt;

  const std::int64_t from = copied > 0 ? source->second.stretch.start : 0;
  if (is_kept && is_nearly_all(copied, source->second.shared)) note_use(source, copied, ++clock_);
  if (copied > 0 && !is_kept) source->second.shared = std::max(source->second.shared, copied);
  const Stretch stretch = take(size);  // The source may give way for it, and is still intact.
  predictor_.copy_cached(from, stretch.start, copied);
  return running_.emplace(std::move(key), Entry{.stretch = stretch, .cached = copied, .shared = copied});
}

bool PrefixCache::grow(Slot slot, std::int64_t size, std::int64_t tokens) {
  Entry& entry = slot->second;
  if (!has_room(size, &entry)) return false;
  const Stretch old = entry.stretch;
  space_.give_back(old);
  entry.stretch = take(size);
  predictor_.copy_cached(old.start, entry.stretch.start, tokens);
  return true;
}

void PrefixCache::release(Slot slot) {
  slot->second.used_at = ++clock_;
  const std::int64_t tokens = std::min(slot->second.cached, std::ssize(slot->first));
  keep(running_.extract(slot), tokens);
  while (kept_tokens_ > most_kept_) shed();
}

// Were all the kept prompts gone. None is given up in vain.
bool PrefixCache::has_room(std::int64_t size, const Entry* leaving) const {
  if (space_.fits(size)) return true;
  std::vector<Stretch> taken = {{predictor_.cache_tokens(), 0}};
  for (const auto& [key, entry] : running_) {
    if (&entry != leaving) taken.push_back(entry.stretch);
  }
  std::ranges::sort(taken, {}, &Stretch::start);
  std::int64_t end = 0;
  return std::ranges::any_of(taken,
                             [&](const Stretch& next) { return next.start - std::exchange(end, next.end()) >= size; });
}

Stretch PrefixCache::take(std::int64_t size) {
  for (;; shed()) {
    if (const std::optional<Stretch> stretch = space_.take(size)) return *stretch;
  }
}

std::map<std::int64_t, PrefixCache::Slot>& PrefixCache::queue_of(Slot slot) {
  const Entry& entry = slot->second;
  if (is_nearly_all(entry.shared, entry.cached)) return queues_[2];
  return queues_[2 * entry.shared >= entry.cached ? 0 : 1];
}

// Of a kept one. No two have the same time.
void PrefixCache::note_use(Slot slot, std::int64_t shared, std::int64_t time) {
  Entry& entry = slot->second;
  queue_of(slot).erase(entry.used_at);
  entry.shared = std::max(entry.shared, shared);
  entry.used_at = std::max(entry.used_at, time);
  queue_of(slot).emplace(entry.used_at, slot);
}

// Its stretch stays taken.
PrefixCache::Entries::node_type PrefixCache::remove(Slot slot) {
  queue_of(slot).erase(slot->second.used_at);
  kept_tokens_ -= slot->second.stretch.size;
  return kept_.extract(slot);
}

// Keeps the first `tokens` of an entry, unless another has them too, and frees the rest of its stretch.
void PrefixCache::keep(Entries::node_type node, std::int64_t tokens) {
  Entry& entry = node.mapped();
  node.key().resize(tokens);
  entry.cached = tokens;
  bool is_needed = tokens >= least_shared;
  for (const auto [other, common] : neighbours_of(node.key(), kept_)) {
    if (!is_needed) break;
    if (is_nearly_all(common, tokens)) {
      note_use(other, std::min(entry.shared, common), entry.used_at);
      is_needed = false;
    } else if (is_nearly_all(common, other->second.cached)) {
      const Entry covered = remove(other).mapped();
      entry.shared = std::max(entry.shared, std::min(covered.shared, common));
      entry.used_at = std::max(entry.used_at, covered.used_at);
      space_.give_back(covered.stretch);
    }
  }
  const std::int64_t size = is_needed ? std::min(entry.stretch.size, kernels::in_whole_blocks(tokens)) : 0;
  if (size < entry.stretch.size) space_.give_back({entry.stretch.start + size, entry.stretch.size - size});
  if (!is_needed) return;
  entry.stretch.size = size;
  kept_tokens_ += size;
  const auto slot = kept_.insert(std::move(node));
  queue_of(slot).emplace(slot->second.used_at, slot);
}

// Some prompt is kept.
void PrefixCache::shed() {
  Slot oldest;
  std::int64_t greatest_age = 0;
  for (std::size_t i = 0; i < queues_.size(); ++i) {
    if (queues_[i].empty()) continue;
    const auto [time, slot] = *queues_[i].begin();
    if (const std::int64_t age = (clock_ + 1 - time) * ageing[i]; age > greatest_age) {
      greatest_age = age;
      oldest = slot;
    }
  }
  const Entry entry = oldest->second;
  keep(remove(oldest), is_nearly_all(entry.shared, entry.cached) ? 0 : entry.shared);
}

}  // namespace promptherd
