// Which row of a campaign each row of its successor follows, and with which seed.
#pragma once

#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "server/intake/checked_prompts.hpp"

namespace promptherd {

// Hashes of a prompt as it is stored.
struct RowKey {
  // As its columns have them. What it lacks is empty.
  struct Parts {
    std::string_view id;
    bool is_variation = false;  // The id has the number that a repeat or a sweep added.
    std::string_view text;
    std::string_view messages;
    std::string_view turns;
    std::string_view attachments;
    std::string_view params;
    std::string_view meta;  // Only if the engine reads it.
  };

  static RowKey of(const Parts& parts);

  std::uint64_t family = 0;   // Its id, or else its text. The runs and swept values of one prompt share it.
  std::uint64_t text = 0;     // Or conversation, with its files.
  std::uint64_t content = 0;  // That, and its own parameters.
};

struct RowMatch {
  std::int64_t earlier = -1;  // The index of the row that it follows, if any.
  bool is_unchanged = false;  // It has the content and the seed of that.
  std::uint32_t seed = 0;
};

// It takes about 40 bytes for each row. Each of the three steps goes through its rows in order.
class RowMatcher {
 public:
  // Without `keeps_seeds`, every row has the seed that a new campaign would give it.
  RowMatcher(std::int64_t earlier_count, std::int64_t count, bool keeps_seeds);

  void add_earlier(const RowKey& key, std::uint32_t seed);

  // Finds the rows whose content is the same, so that no other takes their places.
  void reserve(const RowKey& key, const CheckedPrompt& prompt);

  // `key` is asked for only if the row has changed.
  RowMatch match(const std::function<RowKey()>& key, const CheckedPrompt& prompt);

  // The earlier rows that none follows.
  std::int64_t gone() const { return std::ranges::count(claimed_, false); }

 private:
  struct Earlier {
    std::uint64_t family;
    std::uint64_t content;
    std::uint32_t index;
    std::uint32_t seed;
  };

  using Cursors = boost::unordered_flat_map<std::size_t, std::size_t>;
  static constexpr std::uint32_t none = UINT32_MAX;

  std::uint32_t claim_first(std::span<const Earlier> rows, Cursors& cursors);
  std::uint32_t claim_with_seed(const RowKey& key, std::uint32_t seed);
  std::uint32_t choose_seed(const RowKey& key, const CheckedPrompt& prompt, std::uint32_t place);
  bool take_seed(const RowKey& key, std::uint32_t seed);

  bool keeps_seeds_;
  std::vector<Earlier> earlier_;  // Sorted once the second step begins. A `place` is one in here.
  std::vector<bool> claimed_;
  std::vector<std::uint32_t> by_seed_;  // Places, once a row with a seed of its own is met.
  Cursors content_cursors_;             // Where to go on in each run of equal rows, by its first place.
  Cursors family_cursors_;
  std::vector<std::uint32_t> reserved_;  // A place for each new row.
  std::size_t matched_ = 0;

  // By the index without the sweep.
  std::vector<std::uint32_t> seeds_;
  std::vector<bool> has_seed_;

  // Hashes of a text with a seed, so that no two rows become the same sample.
  std::vector<std::uint64_t> kept_samples_;
  boost::unordered_flat_set<std::uint64_t> new_samples_;
};

}  // namespace promptherd
