#include "worker/engine/text/generation.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/loops.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

void refuse_other_decodings(const Settings& settings) {
  for (const char* key : {"num_beams", "num_beam_groups", "num_return_sequences", "typical_p", "guidance_scale",
                          "encoder_repetition_penalty"}) {
    settings.expect_off(key, 1);
  }
  for (const char* key : {"min_length", "min_new_tokens", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size",
                          "epsilon_cutoff", "eta_cutoff", "penalty_alpha"}) {
    settings.expect_off(key, 0);
  }
  for (const char* key :
       {"bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "constraints", "force_words_ids"}) {
    settings.expect_off(key, Json::array());
  }
  for (const char* key : {"forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty", "top_h",
                          "dola_layers", "watermarking_config", "max_time"}) {
    settings.expect_off(key);
  }
  settings.expect_off("token_healing", false);
}

double fraction(const Settings& settings, std::string_view key, double fallback) {
  const double value = settings.number(key, fallback);
  if (value > 1) refuse("{} must be from 0 to 1, not {}.", settings.describe(key), value);
  return value;
}

double read_penalty(const Settings& settings, std::string_view key, double fallback) {
  const Json* value = settings.find(key);
  if (value == nullptr) return fallback;
  if (!value->is_number() || std::abs(value->get<double>()) > 2)
    refuse("{} must be a number from -2 to 2, not {}.", settings.describe(key), describe_json(*value));
  return value->get<double>();
}

constexpr double strongest_bias = 100;  // OpenAI's limit, which all but bans or forces a token.

// transformers' form is a list of [[token, ...], bias].
TokenAmounts read_sequence_bias(const Settings& settings) {
  TokenAmounts biases;
  const Json* given = settings.find("sequence_bias");
  if (given == nullptr) return biases;
  const std::string what = settings.describe("sequence_bias");
  for (const Json& pair : *given) {
    if (!pair.is_array() || pair.size() != 2 || !pair[0].is_array() || pair[0].size() != 1 || !pair[1].is_number()) {
      refuse(
          "{} has {}, and the engine biases only single tokens, as in [[[42], -5.0]]. Try <<@pass engine "
          "transformers>>.",
          what, describe_json(pair));
    }
    biases[expect_integer(pair[0][0], what, 0, max_token_id)] =
        static_cast<float>(std::clamp(pair[1].get<double>(), -strongest_bias, strongest_bias));
  }
  return biases;
}

TokenAmounts read_logit_bias(const Json& given) {
  TokenAmounts biases;
  for (const auto& bias : given.items()) {
    const std::optional<std::int64_t> token = parse_integer(bias.key());
    if (!token || *token < 0 || !bias.value().is_number() || std::abs(bias.value().get<double>()) > strongest_bias) {
      refuse_field("logit_bias",
                   R"('logit_bias' must give token ids numbers from -100 to 100, as in {{"42": -5}}, not {}: {}.)",
                   describe_json(bias.key()), describe_json(bias.value()));
    }
    biases[*token] = bias.value().get<float>();
  }
  return biases;
}

std::set<TokenId> read_end_tokens(const Settings& settings) {
  std::set<TokenId> tokens;
  if (const Json* ids = settings.find("eos_token_id")) {
    // Iterating over a lone number gives that number.
    for (const Json& id : *ids) tokens.insert(expect_integer(id, settings.describe("eos_token_id"), 0, max_token_id));
  }
  return tokens;
}

// The output function of SplitMix64.
std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

}  // namespace

GenerationDefaults::GenerationDefaults(const Settings& settings, const Settings& config)
    : samples_(settings.flag("do_sample", false)),
      longest_chat_answer_(settings.size("max_new_tokens", longest_answer)) {
  refuse_other_decodings(settings);
  const Json* top_k = settings.find("top_k");
  generation_.sampling = {.repetition_penalty = settings.positive("repetition_penalty", 1),
                          .temperature = settings.number("temperature", 1),
                          .top_k = top_k && *top_k == -1 ? 0 : settings.integer("top_k", 0),  // vLLM's "no limit".
                          .top_p = fraction(settings, "top_p", 1),
                          .min_p = fraction(settings, "min_p", 0)};
  generation_.logit_bias = read_sequence_bias(settings);
  generation_.presence_penalty = read_penalty(settings, "presence_penalty", 0);
  generation_.frequency_penalty = read_penalty(settings, "frequency_penalty", 0);
  generation_.end_tokens = read_end_tokens(settings.find("eos_token_id") ? settings : config);
  if (const Json* stop = settings.find("stop_strings")) {
    generation_.stop = expect_strings(*stop, settings.describe("stop_strings"));
    std::erase(generation_.stop, "");
  }
}

Generation GenerationDefaults::with(const Settings& params, std::int64_t vocabulary) const {
  Generation generation = generation_;
  Sampling& sampling = generation.sampling;
  // Whoever narrows the choice of tokens expects one to be drawn, whatever the model's default.
  const bool samples =
      samples_ || params.integer("top_k", 0) > 0 || params.number("top_p", 1) < 1 || params.number("min_p", 0) > 0;
  sampling.temperature = params.number("temperature", samples ? sampling.temperature : 0);
  sampling.top_k = params.integer("top_k", sampling.top_k);
  sampling.top_p = params.number("top_p", sampling.top_p);
  sampling.min_p = params.number("min_p", sampling.min_p);
  sampling.repetition_penalty = params.number("repetition_penalty", sampling.repetition_penalty);
  generation.max_tokens = params.size("max_tokens", generation.max_tokens);
  generation.stops_loops = params.flag("stop_loops", false);
  if (const Json* stop = params.find("stop")) generation.stop = expect_strings(*stop, "'stop'");
  generation.presence_penalty = read_penalty(params, "presence_penalty", generation.presence_penalty);
  generation.frequency_penalty = read_penalty(params, "frequency_penalty", generation.frequency_penalty);
  if (params.find("logprobs") != nullptr) generation.logprobs = std::min(params.integer("logprobs"), vocabulary);
  if (const Json* choices = params.find("choices")) generation.choices = expect_strings(*choices, "'choices'");
  if (const Json* bias = params.find("logit_bias")) generation.logit_bias = read_logit_bias(*bias);
  if (generation.logit_bias.empty()) return generation;
  if (const TokenId highest = generation.logit_bias.rbegin()->first; highest >= vocabulary) {
    refuse_field("logit_bias",
                 "'logit_bias' has the token {}, and this model's go up to {}. Use its own tokenizer's ids.", highest,
                 vocabulary - 1);
  }
  if (!generation.choices.empty() && generation.logit_bias != generation_.logit_bias) {
    refuse_field("logit_bias",
                 "'choices' are scored by the model's own probabilities, which 'logit_bias' would not change. Leave it "
                 "out, and weigh the probabilities in the results.");
  }
  return generation;
}

Declaration GenerationDefaults::declare(bool is_chat_model) const {
  const Sampling& sampling = generation_.sampling;
  Declaration declaration = Declaration::of_builtin(Task::generate)
                                .with_defaults({{"max_tokens", generation_.max_tokens},
                                                {"temperature", samples_ ? sampling.temperature : 0},
                                                {"top_k", sampling.top_k},
                                                {"top_p", sampling.top_p},
                                                {"min_p", sampling.min_p},
                                                {"repetition_penalty", sampling.repetition_penalty},
                                                {"stop", generation_.stop},
                                                {"raw", false}});
  // Only a model that has these declares them, so that the requests of all others keep their digests.
  Json own = Json::object();
  if (generation_.presence_penalty != 0) own["presence_penalty"] = generation_.presence_penalty;
  if (generation_.frequency_penalty != 0) own["frequency_penalty"] = generation_.frequency_penalty;
  for (const auto& [token, bias] : generation_.logit_bias) own["logit_bias"][std::to_string(token)] = bias;
  declaration = declaration.with_defaults(own);
  ParamSpec& temperature = *std::ranges::find(declaration.params, "temperature", &ParamSpec::name);
  temperature.default_needs = {{"top_k", 0}, {"top_p", 1}, {"min_p", 0}};
  temperature.other_default = sampling.temperature;
  return is_chat_model ? declaration.with_chat_length(longest_chat_answer_) : declaration;
}

double draw_at(std::uint64_t seed, std::int64_t step) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15U;
  const std::uint64_t bits = scramble(scramble(seed) + golden_ratio * static_cast<std::uint64_t>(step + 1));
  return static_cast<double>(bits >> 11U) * 0x1p-53;
}

}  // namespace promptherd
