#include "worker/engine/text/layout.hpp"

#include <algorithm>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {

std::vector<Layout::Run> Layout::runs_of_readers(std::int64_t most) const {
  std::vector<Run> runs;
  for (const Reader& reader : readers) {
    for (std::int64_t done = 0; done < reader.tokens; done += most)
      runs.push_back({reader.first_token + done, std::min(most, reader.tokens - done)});
  }
  return runs;
}

Layout lay_out(std::span<const Row> rows, const Rope& rope, at::Device device) {
  std::int64_t count = 0;
  for (const Row& row : rows) count += row.count;
  std::vector<float> frequencies = rope.frequencies(0);
  const at::Tensor indices = at::empty({3, count}, at::kLong);
  const at::Tensor angles = at::empty({count, std::ssize(frequencies)}, at::kFloat);
  auto index = indices.accessor<std::int64_t, 2>();
  auto* angle = angles.data_ptr<float>();

  Layout layout;
  std::vector<std::int64_t> row_ends;
  std::int64_t token = 0;
  for (const Row& row : rows) {
    if (row.count == 1 && layout.readers.empty()) {
      ++layout.decoding;
    } else {
      layout.readers.push_back({token, row.count, row.start, row.end()});
    }
    layout.longest = std::max(layout.longest, row.end());
    for (std::int64_t position = row.cached; position < row.end(); ++position, ++token) {
      index[0][token] = row.tokens[position];
      index[1][token] = position;
      index[2][token] = row.start + position;
      // The length at which a plain decoding loop meets this token, however we split the work.
      if (rope.depends_on_length()) frequencies = rope.frequencies(std::max(row.prompt_length, position + 1));
      for (const float frequency : frequencies) *angle++ = static_cast<float>(position) * frequency;
    }
    row_ends.push_back(token - 1);
  }
  layout.indices = upload(indices, device);
  layout.angles = upload(angles, device);
  if (!layout.readers.empty()) layout.row_ends = upload(at::tensor(row_ends, at::kLong), device);
  return layout;
}

}  // namespace promptherd
