#include "server/submission/row_matcher.hpp"

#include <numeric>

#include "server/intake/shuffle.hpp"

namespace promptherd {

RowKey RowKey::of(const Parts& parts) {
  const auto hash = [](std::string_view part) { return part.empty() ? 0 : std::hash<std::string_view>()(part); };
  RowKey key{.text = mix(mix(hash(parts.text), hash(parts.messages)), hash(parts.turns))};
  // A file counts by its content, wherever it lies and whatever it is called.
  if (!parts.attachments.empty()) {
    for (const Json& file : Json::parse(parts.attachments)) key.text = mix(key.text, hash(file.value("sha256", "")));
  }
  key.content = mix(mix(key.text, hash(parts.params)), hash(parts.meta));
  std::string_view id = parts.id;
  key.family = key.text;
  if (id.empty()) return key;
  // The runs of the id 7 are "7#0" and so on.
  if (id.starts_with('"')) id = id.substr(1, (parts.is_variation ? id.rfind('#') : id.size() - 1) - 1);
  key.family = hash(id);
  return key;
}

RowMatcher::RowMatcher(std::int64_t earlier_count, std::int64_t count, bool keeps_seeds)
    : keeps_seeds_(keeps_seeds), seeds_(static_cast<std::size_t>(count)), has_seed_(seeds_.size()) {
  earlier_.reserve(static_cast<std::size_t>(earlier_count));
  reserved_.reserve(seeds_.size());
  kept_samples_.reserve(std::min(earlier_.capacity(), seeds_.size()));
}

void RowMatcher::add_earlier(const RowKey& key, std::uint32_t seed) {
  earlier_.push_back({key.family, key.content, static_cast<std::uint32_t>(earlier_.size()), seed});
  claimed_.push_back(false);
}

std::uint32_t RowMatcher::claim_first(std::span<const Earlier> rows, Cursors& cursors) {
  const auto first = static_cast<std::size_t>(rows.data() - earlier_.data());
  std::size_t own = first;
  std::size_t& place = rows.size() > 64 ? cursors.try_emplace(first, first).first->second : own;
  while (place < first + rows.size() && claimed_[place]) ++place;
  if (place == first + rows.size()) return none;
  claimed_[place] = true;
  return static_cast<std::uint32_t>(place);
}

// Rows that are equal in their seeds too may share one result.
std::uint32_t RowMatcher::claim_with_seed(const RowKey& key, std::uint32_t seed) {
  const auto order = [&](std::uint32_t place) {
    return std::tuple(earlier_[place].family, earlier_[place].content, earlier_[place].seed);
  };
  if (by_seed_.empty()) {
    by_seed_.resize(earlier_.size());
    std::iota(by_seed_.begin(), by_seed_.end(), 0);
    std::ranges::stable_sort(by_seed_, {}, order);
  }
  const auto equal = std::ranges::equal_range(by_seed_, std::tuple(key.family, key.content, seed), {}, order);
  if (equal.empty()) return none;
  const auto free = std::ranges::partition_point(equal, [&](std::uint32_t place) -> bool { return claimed_[place]; });
  const std::uint32_t place = free == equal.end() ? equal.front() : *free;
  claimed_[place] = true;
  return place;
}

void RowMatcher::reserve(const RowKey& key, const CheckedPrompt& prompt) {
  const auto content_of = [](const Earlier& row) { return std::pair(row.family, row.content); };
  if (reserved_.empty())
    std::ranges::sort(earlier_, {}, [](const Earlier& row) { return std::tuple(row.family, row.content, row.index); });
  const std::uint32_t place =
      prompt.has_own_seed
          ? claim_with_seed(key, prompt.row.seed)
          : claim_first(std::ranges::equal_range(earlier_, std::pair(key.family, key.content), {}, content_of),
                        content_cursors_);
  reserved_.push_back(place);
  if (place == none) return;
  kept_samples_.push_back(mix(key.text, earlier_[place].seed));
  if (prompt.has_own_seed) return;
  seeds_[static_cast<std::size_t>(prompt.unswept)] = earlier_[place].seed;
  has_seed_[static_cast<std::size_t>(prompt.unswept)] = true;
}

bool RowMatcher::take_seed(const RowKey& key, std::uint32_t seed) {
  if (new_samples_.empty()) std::ranges::sort(kept_samples_);
  const std::uint64_t sample = mix(key.text, seed);
  return new_samples_.insert(sample).second && !std::ranges::binary_search(kept_samples_, sample);
}

std::uint32_t RowMatcher::choose_seed(const RowKey& key, const CheckedPrompt& prompt, std::uint32_t place) {
  const auto unswept = static_cast<std::size_t>(prompt.unswept);
  std::uint32_t& seed = seeds_[unswept];
  if (has_seed_[unswept]) return seed;
  has_seed_[unswept] = true;
  if (place != none && take_seed(key, earlier_[place].seed)) return seed = earlier_[place].seed;
  seed = prompt.row.seed;
  for (std::int64_t tries = 0; !take_seed(key, seed); ++tries) seed = mixed_seed(seed, prompt.unswept + tries);
  return seed;
}

RowMatch RowMatcher::match(const std::function<RowKey()>& key, const CheckedPrompt& prompt) {
  const bool seed_is_settled = prompt.has_own_seed || !keeps_seeds_;
  if (const std::uint32_t place = reserved_.at(matched_++); place != none) {
    const Earlier& earlier = earlier_[place];
    const std::uint32_t seed = seed_is_settled ? prompt.row.seed : earlier.seed;
    return {earlier.index, seed == earlier.seed, seed};
  }
  const RowKey own = key();
  const std::uint32_t place =
      claim_first(std::ranges::equal_range(earlier_, own.family, {}, &Earlier::family), family_cursors_);
  return {place == none ? -1 : std::int64_t{earlier_[place].index}, false,
          seed_is_settled ? prompt.row.seed : choose_seed(own, prompt, place)};
}

}  // namespace promptherd
