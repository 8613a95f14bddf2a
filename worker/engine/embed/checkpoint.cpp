#include "worker/engine/embed/checkpoint.hpp"

#include <algorithm>
#include <ranges>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// A classifier or a reranker has an encoder too, but was not trained to make embeddings with it.
void refuse_other_heads(const Settings& config) {
  const Json* listed = config.find("architectures");
  if (listed == nullptr) return;
  for (const std::string& name : expect_strings(*listed, config.describe("architectures"))) {
    if (contains(name, "For") && !name.ends_with("ForMaskedLM") && !name.ends_with("ForPreTraining"))
      refuse("the model is a {}, which gives scores and no embeddings. Use an embedding model, or --command.", name);
  }
}

EmbeddingCheckpoint::Shape read_shape(const Settings& config) {
  config.child("auto_map").expect_off("AutoModel");  // The network would be the repository's own code.
  if (is_encoder(config)) return read_encoder_shape(config);
  return read_architecture(config, Head::none);
}

// Some files have 1e30 for no limit.
std::int64_t limit_of_tokenizer(const Settings& settings, std::int64_t context) {
  const auto most = static_cast<double>(context);
  return static_cast<std::int64_t>(std::min(settings.positive("model_max_length", most), most));
}

}  // namespace

bool is_embedding_model(const fs::path& folder) {
  return fs::exists(folder / "config.json") &&
         (fs::exists(folder / "modules.json") || is_encoder(Settings::read(folder / "config.json")));
}

EmbeddingCheckpoint::EmbeddingCheckpoint(const fs::path& folder)
    : EmbeddingCheckpoint(folder, Settings::read(folder / "config.json")) {}

EmbeddingCheckpoint::EmbeddingCheckpoint(const fs::path& folder, const Settings& config)
    : model_type_(config.choice("model_type", {"bert", "roberta", "xlm-roberta", "qwen3"})),
      shape_(read_shape(config)),
      modules_(read_sentence_modules(folder, config.size("hidden_size"))),
      tokenizer_(folder, model_type_),
      has_modules_(fs::exists(folder / "modules.json")),
      vocabulary_(config.size("vocab_size")) {
  if (!has_modules_) refuse_other_heads(config);
  const Settings settings = Settings::read_if_present(folder / "tokenizer_config.json");
  settings.expect_off("truncation_side", "right");
  const auto* encoder = std::get_if<EncoderShape>(&shape_);
  const std::int64_t context = encoder ? encoder->context_length() : std::get<Architecture>(shape_).context_length;
  max_tokens_ = modules_.max_tokens ? std::min(*modules_.max_tokens, context) : limit_of_tokenizer(settings, context);
  if (max_tokens_ <= std::ssize(tokenizer_.frame().before) + std::ssize(tokenizer_.frame().after))
    refuse("the model takes only {}, which leaves no room for a text. Raise its max_seq_length.",
           count_of(max_tokens_, "token"));
}

EmbeddingSettings EmbeddingCheckpoint::settle(const Json& params) const {
  Declaration::of_builtin(Task::embed).check(params, ParamScope::campaign);
  const Settings given(params, "the parameters");
  EmbeddingSettings settings{.truncates = given.flag("truncate", false),
                             .normalizes = given.flag("normalize", modules_.normalizes)};
  if (const std::string name = given.text("prompt_name", modules_.default_prompt_name); !name.empty()) {
    if (modules_.prompts.empty()) {
      refuse_field("prompt_name",
                   "the model has no named prompts. Leave 'prompt_name' out, and put any prefix before the texts with "
                   "<<@template>>.");
    }
    const auto names = std::views::keys(modules_.prompts);
    expect_choice(name, "the parameter 'prompt_name'", {names.begin(), names.end()}, "prompt_name");
    settings.prompt = modules_.prompts.at(name);
  }
  if (given.find("dimensions")) settings.dimensions = given.size("dimensions");
  if (settings.dimensions > modules_.dimensions) {
    refuse_field("dimensions", "the model's embeddings have only {} numbers. Lower 'dimensions', or leave it out.",
                 modules_.dimensions);
  }
  return settings;
}

std::vector<TokenId> EmbeddingCheckpoint::tokens_of(const std::string& text) const {
  return tokenizer_.encode(modules_.lowers_case ? lower_case_unicode(text) : text, true);
}

EncodedText EmbeddingCheckpoint::encode(const std::string& text, const EmbeddingSettings& settings) const {
  EncodedText encoded{.tokens = tokens_of(settings.prompt + text)};
  std::vector<TokenId>& tokens = encoded.tokens;
  encoded.dropped = std::max<std::int64_t>(std::ssize(tokens) - max_tokens_, 0);
  if (encoded.dropped > 0 && !settings.truncates) {
    refuse("the text has {} tokens, and the model takes {}. Split it, or set truncate=true to embed only its start.",
           tokens.size(), max_tokens_);
  }
  const std::int64_t closing = std::ssize(tokenizer_.frame().after);
  tokens.erase(tokens.end() - closing - encoded.dropped, tokens.end() - closing);
  if (!modules_.pools_prompt && !settings.prompt.empty())
    encoded.first_pooled = std::ssize(tokens_of(settings.prompt)) - closing;
  if (encoded.first_pooled >= std::ssize(tokens))
    refuse("the text has no token to embed. Give it some, or leave it out.");
  if (const TokenId highest = std::ranges::max(tokens); highest >= vocabulary_) {
    refuse(
        "the text has the token {}, and the weights know only {}. Check that they and tokenizer.json belong together.",
        highest, vocabulary_);
  }
  return encoded;
}

Json EmbeddingCheckpoint::describe() const {
  Json defaults = {{"truncate", false}, {"normalize", modules_.normalizes}};
  if (!modules_.default_prompt_name.empty()) defaults["prompt_name"] = modules_.default_prompt_name;
  Declaration declaration = Declaration::of_builtin(Task::embed).with_defaults(defaults);
  for (ParamSpec& param : declaration.params) {
    if (param.name == "dimensions") param.highest = static_cast<double>(modules_.dimensions);
    if (param.name != "prompt_name" || modules_.prompts.empty()) continue;
    param.choices = {""};  // It switches a default prompt off.
    std::ranges::copy(std::views::keys(modules_.prompts), std::back_inserter(param.choices));
  }
  Json facts = {{"kind", "embedding"},       {"tasks", declaration.to_json()}, {"model_type", model_type_},
                {"vocabulary", vocabulary_}, {"context_length", max_tokens_},  {"dimensions", modules_.dimensions}};
  if (!has_modules_) {
    facts["notices"] =
        Json::array({"this model has no modules.json, so an embedding is the mean of its tokens' states, "
                     "as in sentence-transformers. Check that it was trained for that."});
  }
  return facts;
}

}  // namespace promptherd
