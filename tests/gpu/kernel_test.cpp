// Our GPU kernels against libtorch's plain operators in fp32, at awkward sizes. A GPU also gets those of real models.
#include <gtest/gtest.h>

#include "common/base/environment.hpp"
#include "worker/engine/kernels/kernels.hpp"
#include "worker/engine/runtime/cuda/driver.hpp"
#include "worker/engine/runtime/map_layers.hpp"
#include "worker/engine/runtime/tuning.hpp"
#include "worker/engine/text/attention/attention.hpp"
#include "worker/engine/text/experts.hpp"
#include "worker/engine/text/sampler.hpp"

namespace promptherd {
namespace {

class Kernels : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string name = variable("PROMPTHERD_TEST_DEVICE").value_or("cpu");
    device = open_device({.device = name, .paths = Paths::rehearsed});
    // A GPU before Ampere has its other 16 bits tested twice.
    const std::string dtype = GetParam() == "bf16" && !device.has_bf16 ? "fp16" : GetParam();
    device = open_device({.device = name, .dtype = dtype, .paths = Paths::rehearsed});
    at::manual_seed(0);
    tuning() = {.channels_last = true, .gpu_kernels = true};
  }

  bool on_gpu() const { return device.name == "cuda"; }
  at::Tensor random(at::IntArrayRef shape) const { return at::randn(shape).to(device.options); }

  // Each row by itself, so that one wrong one is not lost among the rest.
  void expect_near(const at::Tensor& result, const at::Tensor& exact, double slack = 1) const {
    const double in_16_bits = device.dtype == "bf16" ? 8e-3 : 1e-3;
    const double limit = slack * (device.dtype == "fp32" ? 1e-4 : in_16_bits);
    ASSERT_EQ(result.sizes(), exact.sizes());
    const at::Tensor errors = (result.to(at::kFloat) - exact).flatten(1).norm(2, 1) / exact.flatten(1).norm(2, 1);
    EXPECT_LT(errors.max().item<double>(), limit) << "in row " << errors.argmax().item() << " of " << exact.sizes();
  }

  c10::InferenceMode inference;
  Device device;
};

TEST_P(Kernels, norms_add_in_place_and_normalize) {
  for (const std::int64_t width : {8, 264, 576, 8192}) {
    const at::Tensor weight = random({width});
    const at::Tensor bias = random({width});
    const at::Tensor x = 300 * random({5, width}) + 100;
    const at::Tensor addend = random({5, width});
    const at::Tensor sum = (x + addend).to(at::kFloat);
    expect_near(RmsNorm(weight, 1e-5)(x, addend), at::rms_norm(sum, {width}, weight.to(at::kFloat), 1e-5));
    EXPECT_TRUE(x.to(at::kFloat).equal(sum));
    expect_near(LayerNorm(weight, bias, 1e-5)(x),
                at::layer_norm(sum, {width}, weight.to(at::kFloat), bias.to(at::kFloat)));
  }
}

TEST_P(Kernels, gates_multiply_the_halves) {
  const at::Tensor x = 30 * random({3, 7, 144});
  const auto halves = x.to(at::kFloat).chunk(2, -1);
  expect_near(gate_by_first_half(x, at::silu), at::silu(halves[0]) * halves[1]);
  expect_near(gate_by_gelu_of_second_half(x), halves[0] * at::gelu(halves[1]));
}

TEST_P(Kernels, a_group_norm_survives_a_large_mean) {
  std::vector<std::vector<std::int64_t>> shapes = {{2, 8, 1, 3}, {2, 40, 57, 45}, {1, 2560, 5, 7}};
  if (on_gpu()) shapes.insert(shapes.end(), {{4, 320, 128, 128}, {1, 128, 1024, 1024}});
  for (const std::vector<std::int64_t>& shape : shapes) {
    const at::Tensor weight = random({shape[1]});
    const at::Tensor bias = random({shape[1]});
    const at::Tensor shift = random({shape[0], shape[1]});
    const at::Tensor x = (random(shape) + 100).contiguous(map_format());
    const at::Tensor shifted = x.to(at::kDouble) + shift.unsqueeze(-1).unsqueeze(-1);
    const auto exact = [&](const at::Tensor& map) {
      return at::group_norm(map, 4, weight.to(at::kDouble), bias.to(at::kDouble), 1e-6).to(at::kFloat);
    };
    const GroupNorm norm(weight, bias, {4, 1e-6});
    expect_near(norm(x), exact(x.to(at::kDouble)));
    expect_near(norm.with_silu(x, shift), at::silu(exact(shifted)));
  }
}

struct AttentionCase {
  std::int64_t heads, kv_heads, head_width, window;
  bool rotates, normalizes;
};

// Rows read, read on, and decode, alone and side by side. The cache starts full of NaNs.
void attend_in_steps(const AttentionCase& given, std::int64_t scale,
                     const std::function<void(const std::vector<Row>&)>& step) {
  const std::vector<TokenId> tokens(200 * scale);
  const auto row = [&](std::int64_t start, std::int64_t cached, std::int64_t count) {
    return Row{.tokens = tokens, .start = start * scale, .cached = cached, .count = count};
  };
  SCOPED_TRACE(::testing::Message() << given.heads << " heads of " << given.head_width << ", window " << given.window);
  const std::int64_t far = 67 * scale;
  step({row(16, 0, far), row(0, 0, 3)});
  step({row(0, 3, 1), row(16, far, 23), row(128, 0, 1)});
  step({row(128, 1, 1), row(16, far + 23, 1), row(0, 4, 1)});
}

TEST_P(Kernels, attention_equals_the_plain_one) {
  std::vector<AttentionCase> cases = {{4, 2, 16, 0, true, false},
                                      {3, 1, 64, 20, true, true},
                                      {7, 1, 128, 0, true, false},
                                      {1, 1, 80, 40, false, false}};
  if (on_gpu())
    cases.insert(cases.end(), {{32, 8, 128, 0, true, true},
                               {9, 3, 64, 0, true, false},
                               {8, 4, 256, 512, true, false},
                               {48, 1, 96, 0, true, false}});
  const std::int64_t scale = on_gpu() ? 31 : 1;
  const Settings usual(Json::object(), "the case");
  for (const AttentionCase& given : cases) {
    Architecture shape{.layers = 2, .heads = given.heads, .kv_heads = given.kv_heads, .head_width = given.head_width};
    if (given.rotates) shape.rope = Rope(usual, usual, given.head_width, 8192);
    const auto ours = gpu_kernel_attention(shape, device);
    ASSERT_EQ(ours.has_value(), device.dtype != "fp32" && cuda::is_ampere_or_later());
    const at::Tensor gains = random({2, given.head_width}) / 4 + 1;
    const auto layer_in = [&](at::ScalarType type) {
      AttentionLayer layer{1, 1 / std::sqrt(given.head_width), given.window};
      if (given.normalizes) layer.norms = {RmsNorm(gains[0].to(type), 1e-5), RmsNorm(gains[1].to(type), 1e-5)};
      return layer;
    };
    for (const auto& backend : {ours, ragged_attention(shape, device)}) {
      if (!backend) continue;
      SCOPED_TRACE(backend->name);
      KvCache cache(shape, 160 * scale, device.options);
      KvCache exact_cache(shape, 160 * scale, device.options.dtype(at::kFloat));
      for (const at::Tensor& part : {cache.keys(1), cache.values(1)}) part.fill_(NAN);
      attend_in_steps(given, scale, [&](const std::vector<Row>& rows) {
        const Layout layout = lay_out(rows, shape, device.options.device());
        const at::Tensor qkv = random({layout.tokens().size(0), (given.heads + 2 * given.kv_heads) * given.head_width});
        expect_near(
            backend->begin(shape, layout, cache)->attend(layer_in(qkv.scalar_type()), qkv),
            plain_attention().begin(shape, layout, exact_cache)->attend(layer_in(at::kFloat), qkv.to(at::kFloat)), 3);
      });
    }
  }
}

// The picture lies across two of the CPU kernel's runs, and is longer than the window.
TEST_P(Kernels, the_tokens_of_a_picture_see_each_other) {
  const Architecture shape{.layers = 1, .heads = 4, .kv_heads = 2, .head_width = 16, .pictures_see_ahead = true};
  const std::vector<TokenId> tokens(50);
  const at::Tensor qkv = random({50, 8L * 16});
  const auto heads = qkv.to(at::kFloat).view({1, 50, 8, 16}).transpose(1, 2).split_with_sizes({4, 2, 2}, 1);
  const at::Tensor positions = at::arange(50, qkv.options().dtype(at::kLong));
  const at::Tensor distance = positions.unsqueeze(1) - positions;
  tuning().cpu_kernels = !on_gpu() && kernels::run_here();
  const auto backends = {std::optional(plain_attention()), cpu_kernel_attention(shape, device),
                         gpu_kernel_attention(shape, device), ragged_attention(shape, device)};
  for (const std::int64_t window : {0, 6}) {
    const at::Tensor seen = at::logical_and(distance >= 0, distance < (window > 0 ? window : 50));
    seen.slice(0, 12, 37).slice(1, 12, 37).fill_(true);
    const at::Tensor exact = at::scaled_dot_product_attention(heads[0], heads[1], heads[2], seen, 0, false, 0.25, true);
    for (const auto& backend : backends) {
      if (!backend) continue;
      SCOPED_TRACE(::testing::Message() << backend->name << ", window " << window);
      KvCache cache(shape, 80, device.options);
      const AttentionLayer layer{.index = 0, .scale = 0.25, .window = window};
      const Row begins{.tokens = tokens, .start = 16, .count = 9};
      const Layout first = lay_out({&begins, 1}, shape, qkv.device());
      backend->begin(shape, first, cache)->attend(layer, qkv.slice(0, 0, 9));
      // A row that decodes comes first, with the ninth token's numbers.
      const std::vector<Row> rows = {{.tokens = tokens, .count = 1},
                                     {.tokens = tokens, .start = 16, .cached = 9, .count = 41}};
      Layout second = lay_out(rows, shape, qkv.device());
      second.pictures = {{4, 25}};
      expect_near(backend->begin(shape, second, cache)->attend(layer, qkv.slice(0, 8)).slice(0, 1),
                  exact[0].transpose(0, 1).flatten(1).slice(0, 9), 3);
    }
  }
}

// One expert has every token, and another has none.
TEST_P(Kernels, experts_equal_those_that_run_one_by_one) {
  if (device.dtype == "fp32" || !cuda::is_ampere_or_later()) GTEST_SKIP() << "the kernel needs 16 bits and Ampere";
  const std::int64_t width = on_gpu() ? 2048 : 32;
  const std::int64_t inner = on_gpu() ? 768 : 96;
  const Architecture shape{.activation = "silu", .experts = {.count = 5, .chosen = 2, .normalizes = true}};
  const at::Tensor router = random({5, width}) / width;
  router[1] += 0.02;
  router[3] -= 1;
  const at::Tensor gate_and_up = random({5, 2 * inner, width}) / std::sqrt(width);
  const at::Tensor down = random({5, width, inner}) / std::sqrt(inner);
  const Experts plain(shape, router, gate_and_up, down);
  tuning().expert_kernel = true;
  const Experts ours(shape, router, gate_and_up, down);
  for (const std::int64_t tokens : {1, 260}) {
    const at::Tensor x = random({tokens, width}) + 2;
    expect_near(ours(x), plain(x).to(at::kFloat), 3);
  }
}

TEST_P(Kernels, the_sampler_picks_what_the_plain_one_picks) {
  const std::vector<Sampling> ways = {{.temperature = 0},
                                      {},
                                      {.temperature = 1e-300},
                                      {.top_k = 1},
                                      {.top_p = 0},
                                      {.temperature = 0.6, .top_p = 0.9},
                                      {.temperature = 3, .top_p = 0.95},
                                      {.temperature = 2, .top_k = 50},
                                      {.temperature = 2, .top_k = 2000, .top_p = 0.7},
                                      {.top_k = 1'000'000, .min_p = 0.05}};
  const std::vector<TokenId> seen = {0, 1, 2, 2, 6};
  for (const std::int64_t vocabulary : {7, on_gpu() ? 128'255 : 3001}) {
    for (const double penalty : {1.0, 1.5}) {
      std::vector<Row> rows;
      for (std::size_t i = 0; i < (on_gpu() ? 100 : 3) * ways.size(); ++i) {
        rows.push_back({.tokens = seen, .sampling = ways[i % ways.size()], .draw = draw_at(i, 0)});
        rows.back().sampling.repetition_penalty = penalty;
      }
      const at::Tensor logits = 3 * random({std::ssize(rows), vocabulary}) - 4;
      logits.select(1, 3).fill_(-INFINITY);
      logits[11][5] = NAN;
      logits[12][4] = INFINITY;
      tuning().sampler_kernel = false;
      const at::Tensor plain = choose_tokens(logits.clone(), rows);
      tuning().sampler_kernel = true;
      const at::Tensor ours = choose_tokens(logits.clone(), rows);
      EXPECT_EQ(ours.eq(-1).sum().item<int>(), 2);
      // Ours weighs in fp32, so in a large vocabulary a draw may fall on the other side of a border.
      EXPECT_LE(ours.ne(plain).sum().item<int>(), std::ssize(rows) / 200) << "of " << vocabulary;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Kernels, ::testing::Values("fp32", "fp16", "bf16"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace promptherd
