#include "worker/engine/text/readout.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "worker/engine/text/sampler.hpp"

namespace promptherd {
namespace {

constexpr double lowest_logprob = -9999;  // As in OpenAI's API, since JSON has no infinity.

// What the rows want, as places in the logits and in the log-probabilities of the scored outputs.
struct Wishes {
  std::vector<Outcome> outcomes;  // With the tokens that are asked for, and room for the alternatives.
  std::vector<bool> picks;        // By row.
  std::vector<std::int64_t> picked_outputs;
  std::vector<std::int64_t> scored_outputs;
  std::vector<std::int64_t> asked;  // Into the flattened log-probabilities.
  // For each asked token, 0. For a picked one its number among those, from 1, and `asked` has only its row's start.
  std::vector<std::int64_t> pick_of_asked;
  std::int64_t alternatives = 0;
};

Wishes gather_wishes(std::span<const Row> rows, std::int64_t vocabulary) {
  Wishes wishes;
  std::int64_t first = 0;
  for (const Row& row : rows) {
    Outcome& outcome = wishes.outcomes.emplace_back();
    wishes.picks.push_back(row.picks);
    if (row.picks) wishes.picked_outputs.push_back(first + row.outputs - 1);
    for (std::int64_t i = 0; i < std::ssize(row.asked); ++i) {
      Scores& scores = outcome.scores.emplace_back();
      const auto ask = [&](TokenId token, std::int64_t pick) {
        scores.asked.push_back({token});
        wishes.asked.push_back(std::ssize(wishes.scored_outputs) * vocabulary + token);
        wishes.pick_of_asked.push_back(pick);
      };
      for (const TokenId token : row.asked[i]) ask(token, 0);
      if (row.picks && i + 1 == row.outputs) ask(0, std::ssize(wishes.picked_outputs));
      scores.top.resize(row.alternatives);
      wishes.alternatives = std::max(wishes.alternatives, row.alternatives);
      wishes.scored_outputs.push_back(first + i);
    }
    first += row.outputs;
  }
  return wishes;
}

at::Tensor select_outputs(const at::Tensor& logits, const std::vector<std::int64_t>& outputs) {
  return std::ssize(outputs) == logits.size(0) ? logits : logits.index_select(0, upload_list(outputs, logits.device()));
}

at::Tensor pick_for(const at::Tensor& logits, std::span<const Row> rows, const Wishes& wishes) {
  if (wishes.picked_outputs.empty()) return at::empty({0}, logits.options().dtype(at::kLong));
  std::vector<Row> picking;
  std::ranges::copy_if(rows, std::back_inserter(picking), &Row::picks);
  return choose_tokens(select_outputs(logits, wishes.picked_outputs), picking);
}

// End to end: the picked tokens, the asked log-probabilities, those of the alternatives, and their tokens.
at::Tensor compute_wishes(const at::Tensor& logits, std::span<const Row> rows, const Wishes& wishes) {
  if (wishes.scored_outputs.empty()) return pick_for(logits, rows, wishes);
  const at::Tensor logprobs = select_outputs(logits, wishes.scored_outputs).log_softmax(1, at::kFloat);
  const at::Tensor picked = pick_for(logits, rows, wishes);
  const at::Tensor places =
      upload_list(wishes.asked, logits.device()) +
      at::constant_pad_nd(picked.clamp_min(0), {1, 0}).take(upload_list(wishes.pick_of_asked, logits.device()));
  std::vector<at::Tensor> parts = {picked, logprobs.take(places)};
  if (wishes.alternatives > 0) {
    const auto [values, tokens] = logprobs.topk(wishes.alternatives);
    parts.insert(parts.end(), {values.flatten(), tokens.flatten()});
  }
  for (at::Tensor& part : parts) part = part.to(at::kDouble);
  return at::cat(parts);
}

std::vector<Outcome> fill_in(Wishes wishes, const double* picked) {
  const double* asked = picked + wishes.picked_outputs.size();
  const double* top = asked + wishes.asked.size();
  const std::int64_t to_tokens = std::ssize(wishes.scored_outputs) * wishes.alternatives;
  for (std::size_t row = 0; row < wishes.outcomes.size(); ++row) {
    Outcome& outcome = wishes.outcomes[row];
    for (Scores& scores : outcome.scores) {
      if (std::isnan(*asked)) outcome.is_finite = false;
      for (TokenScore& score : scores.asked) score.logprob = std::max(*asked++, lowest_logprob);
      for (std::int64_t i = 0; i < std::ssize(scores.top); ++i)
        scores.top[i] = {static_cast<TokenId>(top[to_tokens + i]), std::max(top[i], lowest_logprob)};
      top += wishes.alternatives;
    }
    if (!wishes.picks[row]) continue;
    outcome.token = static_cast<TokenId>(*picked++);
    if (outcome.token < 0) outcome.is_finite = false;
    if (!outcome.scores.empty()) outcome.scores.back().asked.back().token = outcome.token;
  }
  return std::move(wishes.outcomes);
}

}  // namespace

std::vector<std::int64_t> outputs_of(std::span<const Row> rows) {
  std::vector<std::int64_t> outputs;
  std::int64_t end = 0;
  for (const Row& row : rows) {
    end += row.count;
    for (std::int64_t token = end - row.outputs; token < end; ++token) outputs.push_back(token);
  }
  if (outputs.empty()) outputs.push_back(end - 1);
  return outputs;
}

Prediction read_out(const at::Tensor& logits, std::span<const Row> rows) {
  Wishes wishes = gather_wishes(rows, logits.size(1));
  at::Tensor computed = compute_wishes(logits, rows, wishes).to(at::kDouble);
  return [wishes = std::move(wishes), computed = std::move(computed)] {
    const at::Tensor here = computed.cpu();
    return fill_in(wishes, here.const_data_ptr<double>());
  };
}

}  // namespace promptherd
