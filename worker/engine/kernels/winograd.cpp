#include "worker/engine/kernels/winograd.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "worker/engine/kernels/lanes.hpp"
#include "worker/engine/kernels/product.hpp"

namespace promptherd::kernels {
namespace {

constexpr std::int64_t panel = panel_width;
constexpr std::int64_t points = 36;       // Of a transformed tile.
constexpr std::int64_t most_tiles = 96;   // Their sums, and a slice's filters, fit the second cache.
constexpr std::int64_t slice = 64;        // Input channels that are taken together.
constexpr std::int64_t skew = 2 * lanes;  // Keeps the 36 points out of each other's way in the first cache.
constexpr std::int64_t filter_stride = slice * panel + skew;

using Six = std::array<Floats, 6>;

// Where a tile starts.
struct Corner {
  std::int64_t image, y, x;
};

std::int64_t tiles_along(std::int64_t pixels) { return (pixels + 3) / 4; }

Corner corner_of(const Winograd::Task& task, std::int64_t tile) {
  const std::int64_t across = tiles_along(task.width);
  const std::int64_t down = tiles_along(task.height);
  return {tile / across / down, tile / across % down * 4, tile % across * 4};
}

float* aligned_room(std::vector<float>& buffer, std::int64_t count) {
  constexpr std::size_t line = 64;
  buffer.resize(std::max(buffer.size(), count + line));
  void* start = buffer.data();
  std::size_t bytes = buffer.size() * sizeof(float);
  return static_cast<float*>(std::align(line, 1, start, bytes));
}

// The paper's B^T d.
PROMPTHERD_KERNEL Six transform_input(const Six& d) {
  const Floats a = d[4] - 4 * d[2];
  const Floats b = d[3] - 4 * d[1];
  const Floats c = d[4] - d[2];
  const Floats e = d[3] - d[1];
  return {4 * d[0] - 5 * d[2] + d[4], a + b, a - b, c + 2 * e, c - 2 * e, 4 * d[1] - 5 * d[3] + d[5]};
}

// G g, but for the factor of each row, which transform_output() has.
PROMPTHERD_KERNEL Six transform_filter(Floats g0, Floats g1, Floats g2) {
  const Floats near = g0 + g2;
  const Floats far = g0 + 4 * g2;
  return {g0, near + g1, near - g1, far + 2 * g1, far - 2 * g1, g2};
}

// A^T m.
PROMPTHERD_KERNEL std::array<Floats, 4> transform_output(const Six& m) {
  const Floats a = (m[1] + m[2]) * (-1.0F / 6);
  const Floats b = (m[1] - m[2]) * (-1.0F / 6);
  const Floats c = (m[3] + m[4]) * (1.0F / 24);
  const Floats d = (m[3] - m[4]) * (1.0F / 24);
  return {0.25F * m[0] + a + c, b + 2 * d, a + 4 * c, b + 8 * d + m[5]};
}

// `to` is the tile's place at the first point of the first slice.
PROMPTHERD_KERNEL void spread_tile(const Winograd::Task& task, Corner corner, const float* zeros, float* to,
                                   std::int64_t stride) {
  const std::int64_t channels = task.in_channels;
  std::array<const float*, points> pixels{};
  for (std::int64_t i = 0; i < points; ++i) {
    const std::int64_t y = corner.y + i / 6 - 1;
    const std::int64_t x = corner.x + i % 6 - 1;
    const bool inside = y >= 0 && y < task.height && x >= 0 && x < task.width;
    pixels[i] = inside ? task.in + ((corner.image * task.height + y) * task.width + x) * channels : zeros;
  }
  for (std::int64_t c = 0; c < channels; c += lanes) {
    std::array<Six, 6> rows;
    for (std::int64_t y = 0; y < 6; ++y) {
      Six row;
      for (std::int64_t x = 0; x < 6; ++x) row[x] = load(pixels[6 * y + x] + c);
      rows[y] = transform_input(row);
    }
    float* place = to + c / slice * points * stride + c % slice;
    for (std::int64_t x = 0; x < 6; ++x) {
      const Six column = transform_input({rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]});
      for (std::int64_t y = 0; y < 6; ++y) store(place + (6 * y + x) * stride, column[y]);
    }
  }
}

// filters: [channels, 3, 3, panel]. to: [36, slice, panel].
PROMPTHERD_KERNEL void spread_filters(const float* filters, std::int64_t channels, float* to) {
  for (std::int64_t place = 0; place < channels * panel; place += lanes) {
    const float* g = filters + place / panel * 9 * panel + place % panel;
    std::array<Six, 3> rows;
    for (std::int64_t y = 0; y < 3; ++y)
      rows[y] = transform_filter(load(g + 3 * y * panel), load(g + (3 * y + 1) * panel), load(g + (3 * y + 2) * panel));
    for (std::int64_t x = 0; x < 6; ++x) {
      const Six column = transform_filter(rows[0][x], rows[1][x], rows[2][x]);
      for (std::int64_t y = 0; y < 6; ++y) store(to + (6 * y + x) * filter_stride + place, column[y]);
    }
  }
}

// `sums` is the tile's place at the first point.
PROMPTHERD_KERNEL void gather_tile(const Winograd::Task& task, Corner corner, std::int64_t channel, const float* sums,
                                   std::int64_t stride) {
  std::array<std::array<Floats, 4>, 6> columns;
  for (std::int64_t x = 0; x < 6; ++x) {
    Six column;
    for (std::int64_t y = 0; y < 6; ++y) column[y] = load(sums + (6 * y + x) * stride);
    columns[x] = transform_output(column);
  }
  const Floats bias = load(task.bias + channel);
  for (std::int64_t y = 0; y < 4 && corner.y + y < task.height; ++y) {
    const auto row =
        transform_output({columns[0][y], columns[1][y], columns[2][y], columns[3][y], columns[4][y], columns[5][y]});
    float* out = task.out + ((corner.image * task.height + corner.y + y) * task.width + corner.x) * task.out_channels;
    for (std::int64_t x = 0; x < 4 && corner.x + x < task.width; ++x)
      store(out + x * task.out_channels + channel, row[x] + bias);
  }
}

}  // namespace

Winograd::Winograd(const Task& task)
    : task_(task), tiles_(task.images * tiles_along(task.height) * tiles_along(task.width)) {
  const std::int64_t batches = (tiles_ + most_tiles - 1) / most_tiles;
  batch_tiles_ = (tiles_ + batches - 1) / batches;
  thread_local std::vector<float> room;
  spread_ = aligned_room(room, (task.in_channels + slice - 1) / slice * points * (batch_tiles_ * slice + skew));
}

std::int64_t Winograd::tiles_in(std::int64_t batch) const {
  return std::min(batch_tiles_, tiles_ - batch * batch_tiles_);
}

void Winograd::spread(std::int64_t batch, Range tiles) {
  const std::vector<float> zeros(task_.in_channels);
  for (std::int64_t tile = tiles.first; tile < tiles.end; ++tile) {
    spread_tile(task_, corner_of(task_, batch * batch_tiles_ + tile), zeros.data(), spread_ + tile * slice,
                batch_tiles_ * slice + skew);
  }
}

void Winograd::combine(std::int64_t batch, Range panels) const {
  const std::int64_t count = tiles_in(batch);
  const std::int64_t sum_stride = count * panel + skew;
  const std::int64_t tile_stride = batch_tiles_ * slice + skew;
  thread_local std::vector<float> room;
  float* filters = aligned_room(room, points * (filter_stride + sum_stride));
  float* sums = filters + points * filter_stride;
  for (std::int64_t number = panels.first; number < panels.end; ++number) {
    std::fill_n(sums, points * sum_stride, 0.0F);
    for (std::int64_t first = 0; first < task_.in_channels; first += slice) {
      const std::int64_t channels = std::min(slice, task_.in_channels - first);
      const float* own = task_.filters + (number * task_.in_channels + first) * 9 * panel;
      spread_filters(own, channels, filters);
      for (std::int64_t point = 0; point < points; ++point) {
        constexpr std::int64_t share = slice * 9 * panel / points;  // Of the next slice's filters.
        multiply({.in = {spread_ + (first / slice * points + point) * tile_stride, slice},
                  .panel = filters + point * filter_stride,
                  .start = {sums + point * sum_stride, panel},
                  .out = {sums + point * sum_stride, panel},
                  .rows = count,
                  .depth = channels,
                  .upcoming = own + channels * 9 * panel + point * share,
                  .upcoming_size = share});
      }
    }
    for (std::int64_t place = 0; place < count * panel; place += lanes) {
      gather_tile(task_, corner_of(task_, batch * batch_tiles_ + place / panel), number * panel + place % panel,
                  sums + place, sum_stride);
    }
  }
}

}  // namespace promptherd::kernels
