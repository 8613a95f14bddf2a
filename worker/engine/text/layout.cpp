#include "worker/engine/text/layout.hpp"

#include <algorithm>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// Writes [N, head_width / 2], of which it leaves the pairs that do not turn as they are.
void write_angles(const at::Tensor& angles, std::span<const Row> rows, const Rope& rope, const Architecture& shape) {
  std::vector<float> frequencies = rope.frequencies(0);
  auto* angle = angles.data_ptr<float>();
  for (const Row& row : rows) {
    // A token counts as met at the length at which a plain decoding loop meets it, however we split the work.
    const std::int64_t read_together = shape.rereads_beyond > 0 ? std::ssize(row.tokens) : row.prompt_length;
    for (std::int64_t position = row.cached; position < row.end(); ++position, angle += shape.head_width / 2) {
      if (rope.depends_on_length()) frequencies = rope.frequencies(std::max(read_together, position + 1));
      for (std::size_t i = 0; i < frequencies.size(); ++i) angle[i] = static_cast<float>(position) * frequencies[i];
    }
  }
}

at::Tensor angles_of(std::span<const Row> rows, std::int64_t count, const Architecture& shape) {
  std::vector<const Rope*> ropes = {&shape.rope, &shape.local_rope};
  std::erase_if(ropes, [](const Rope* rope) { return rope->pairs() == 0; });
  at::Tensor angles = at::zeros({std::ssize(ropes), count, shape.head_width / 2}, at::kFloat);
  for (std::int64_t i = 0; i < std::ssize(ropes); ++i) write_angles(angles[i], rows, *ropes[i], shape);
  return angles;
}

}  // namespace

std::vector<Layout::Run> Layout::runs_of_readers(std::int64_t most) const {
  std::vector<Run> runs;
  for (const Reader& reader : readers) {
    for (std::int64_t done = 0; done < reader.tokens; done += most)
      runs.push_back({reader.first_token + done, std::min(most, reader.tokens - done)});
  }
  return runs;
}

Layout lay_out(std::span<const Row> rows, const Architecture& shape, at::Device device,
               const std::optional<std::vector<std::int64_t>>& outputs) {
  std::int64_t count = 0;
  for (const Row& row : rows) count += row.count;
  const at::Tensor indices = at::empty({3, count}, at::kLong);
  auto index = indices.accessor<std::int64_t, 2>();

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
    }
    row_ends.push_back(token - 1);
  }
  layout.indices = upload(indices, device);
  layout.angles = upload(angles_of(rows, count, shape), device);
  const std::vector<std::int64_t>& wanted = outputs ? *outputs : row_ends;
  if (std::ssize(wanted) < count) layout.outputs = upload(at::tensor(wanted, at::kLong), device);
  return layout;
}

}  // namespace promptherd
