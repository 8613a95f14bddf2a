#include "worker/engine/text/layout.hpp"

#include <algorithm>
#include <bit>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

std::int64_t next_power_of_two(std::int64_t number) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(number)));
}

std::int64_t usual_row_count(std::int64_t rows) { return rows <= 16 ? next_power_of_two(rows) : (rows + 15) / 16 * 16; }

}  // namespace

Layout lay_out(std::span<const Row> rows, const Rope& rope, const KvCache& cache, at::Device device) {
  Layout layout;
  std::vector<std::int64_t> indices;  // [N, 3]
  std::vector<std::int64_t> row_ends;
  std::vector<float> angles;
  std::int64_t tokens = 0;
  const auto add = [&](const Row& row) {
    if (row.count > 1 || layout.groups.empty() || layout.groups.back().start)
      layout.groups.push_back(
          {.first_token = tokens, .start = row.count > 1 ? std::optional(row.start) : std::nullopt});
    layout.groups.back().tokens += row.count;
    layout.groups.back().length = std::max(layout.groups.back().length, row.end());
    for (std::int64_t position = row.cached; position < row.end(); ++position, ++tokens) {
      indices.insert(indices.end(), {row.tokens[position], position, row.start + position});
      // The length at which a plain decoding loop meets this token, however we split the work.
      for (const float frequency : rope.frequencies(std::max(row.prompt_length, position + 1)))
        angles.push_back(static_cast<float>(position) * frequency);
    }
    row_ends.push_back(tokens - 1);
  };
  for (const Row& row : rows) add(row);

  if (tuning().graphs && layout.only_decodes()) {
    const TokenId filler = 0;
    while (tokens < usual_row_count(std::ssize(rows)))
      add({.tokens = {&filler, 1}, .start = cache.spare_place(), .count = 1});
    std::int64_t& length = layout.groups.front().length;
    length = tuning().ragged_attention ? cache.tokens() : next_power_of_two(std::max<std::int64_t>(length, 64));
  }
  layout.indices = upload(at::tensor(indices, at::kLong).view({tokens, 3}).t().contiguous(), device);
  layout.row_ends = upload(at::tensor(row_ends, at::kLong), device);
  layout.angles = upload(at::tensor(angles, at::kFloat).view({tokens, std::ssize(angles) / tokens}), device);
  return layout;
}

}  // namespace promptherd
