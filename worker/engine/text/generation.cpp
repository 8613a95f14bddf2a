#include "worker/engine/text/generation.hpp"

#include "common/base/error.hpp"
#include "common/base/loops.hpp"

namespace promptherd {
namespace {

void refuse_other_decodings(const Settings& settings) {
  for (const char* key : {"num_beams", "num_beam_groups", "num_return_sequences", "typical_p", "guidance_scale",
                          "encoder_repetition_penalty"}) {
    settings.expect_off(key, 1);
  }
  for (const char* key : {"min_length", "min_new_tokens", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size",
                          "epsilon_cutoff", "eta_cutoff", "penalty_alpha", "presence_penalty", "frequency_penalty"}) {
    settings.expect_off(key, 0);
  }
  for (const char* key : {"bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias", "constraints",
                          "force_words_ids"}) {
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
  generation_.end_tokens = read_end_tokens(settings.find("eos_token_id") ? settings : config);
  if (const Json* stop = settings.find("stop_strings")) {
    generation_.stop = expect_strings(*stop, settings.describe("stop_strings"));
    std::erase(generation_.stop, "");
  }
}

Generation GenerationDefaults::with(const Settings& params) const {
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
