#include "worker/engine/tokenizer/specification.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

TokenId checked_id(TokenId id) {
  if (id < 0 || id > max_token_id)
    refuse("the tokenizer has the impossible token id {}. Download or copy it again.", id);
  return id;
}

Json to_ordered(const nlohmann::json& value, int depth = 0) {
  if (depth > max_json_depth) refuse("tokenizer.json is nested too deeply. Download or copy it again.");
  if (value.is_primitive()) return Json::parse(value.dump());
  Json result = value.is_array() ? Json::array() : Json::object();
  for (const auto& item : value.items()) {
    (value.is_array() ? result[result.size()] : result[item.key()]) = to_ordered(item.value(), depth + 1);
  }
  return result;
}

// Older files write a merge as "left right", and newer ones as a pair.
std::pair<std::string, std::string> read_merge(const nlohmann::json& merge) {
  if (!merge.is_string()) return {merge.at(0).get<std::string>(), merge.at(1).get<std::string>()};
  const auto& text = merge.get_ref<const std::string&>();
  const std::size_t space = text.find(' ');
  return {text.substr(0, space), text.substr(space + 1)};
}

TokenizerSpecification read_tokenizer_json(const fs::path& path) {
  if (!fs::exists(path)) {
    refuse("there is no tokenizer.json. Write one with AutoTokenizer.from_pretrained(model).save_pretrained(folder).");
  }
  try {
    TokenizerSpecification specification;
    nlohmann::json file = nlohmann::json::parse(read_file(path));
    nlohmann::json& model = file.at("model");
    const auto vocabulary = std::exchange(model.at("vocab"), nullptr);
    const auto merges = std::exchange(model["merges"], nullptr);
    specification.stages = to_ordered(file);
    Settings(specification.stages.at("model"), "the model of tokenizer.json").choice("type", {"BPE"}, "BPE");
    for (const auto& item : vocabulary.items()) {
      specification.vocabulary.emplace(item.key(), checked_id(item.value().get<TokenId>()));
    }
    for (const nlohmann::json& merge : merges) specification.merges.push_back(read_merge(merge));
    return specification;
  } catch (const nlohmann::json::exception& error) {
    refuse("{} is damaged ({}). Download or copy it again.", path.string(), shorten(error.what(), 120));
  }
}

// The layout from before tokenizer.json, in which most diffusers pipelines are published.
TokenizerSpecification read_vocabulary_and_merges(const fs::path& folder) {
  TokenizerSpecification specification;
  const fs::path path = folder / "vocab.json";
  try {
    const nlohmann::json vocabulary = nlohmann::json::parse(read_file(path));
    for (const auto& item : vocabulary.items()) {
      specification.vocabulary.emplace(item.key(), checked_id(item.value().get<TokenId>()));
    }
  } catch (const nlohmann::json::exception& error) {
    refuse("{} is damaged ({}). Download or copy it again.", path.string(), shorten(error.what(), 120));
  }
  const std::string merges = read_file(folder / "merges.txt");
  constexpr std::size_t unmerged_tokens = 2 * 256 + 2;
  if (merges.empty() && specification.vocabulary.size() > unmerged_tokens)
    refuse("merges.txt is empty. Download or copy it again.");
  for (const std::string& line : split(replace_all(merges, "\r", "\n"), '\n')) {
    const std::string merge(trim(line));
    if (!merge.empty() && !contains(merge, "#version:")) specification.merges.push_back(read_merge(merge));
  }
  return specification;
}

std::string class_of(const Settings& config, const std::string& model_type) {
  // AutoTokenizer overrules the configuration of these two.
  if (model_type == "mistral") return "TokenizersBackend";
  if (model_type == "qwen2") return "Qwen2Tokenizer";
  const std::map<std::string, std::string> usual = {{"gpt2", "GPT2Tokenizer"}, {"qwen3", "Qwen2Tokenizer"}};
  const std::string name = config.choice(
      "tokenizer_class",
      {"TokenizersBackend", "PreTrainedTokenizer", "PreTrainedTokenizerFast", "GPT2Tokenizer", "GPT2TokenizerFast",
       "LlamaTokenizer", "LlamaTokenizerFast", "Qwen2Tokenizer", "Qwen2TokenizerFast"},
      usual.contains(model_type) ? usual.at(model_type) : "TokenizersBackend");
  return replace_all(name, "Fast", "");
}

// These four return what a class puts in place of tokenizer.json's stages, and its default special tokens.
Json gpt2_class(const Settings& config) {
  Json preset = Json::parse(R"({
    "normalizer": null, "pre_tokenizer": {"type": "ByteLevel"}, "model": {}, "decoder": {"type": "ByteLevel"},
    "named": {"unk_token": "<|endoftext|>", "bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>"}})");
  preset["pre_tokenizer"]["add_prefix_space"] = config.flag("add_prefix_space", false);
  return preset;
}

Json qwen2_class(const Settings& config) {
  Json preset = Json::parse(R"({
    "normalizer": {"type": "NFC"}, "model": {}, "decoder": {"type": "ByteLevel"},
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
      {"type": "Split", "behavior": "Isolated"}, {"type": "ByteLevel", "use_regex": false}]},
    "named": {"unk_token": "<|endoftext|>", "eos_token": "<|endoftext|>", "pad_token": "<|endoftext|>"}})");
  Json& stages = preset["pre_tokenizer"]["pretokenizers"];
  stages[0]["pattern"]["Regex"] =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  stages[1]["add_prefix_space"] = config.flag("add_prefix_space", false);
  return preset;
}

Json llama_class(const Settings& config) {
  Json preset = Json::parse(R"({
    "normalizer": null, "model": {"byte_fallback": true},
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false, "prepend_scheme": "never"},
    "decoder": {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"}]},
    "named": {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}})");
  if (config.flag("add_prefix_space", true)) {
    preset["pre_tokenizer"]["prepend_scheme"] = config.flag("legacy", false) ? "always" : "first";
    preset["decoder"]["decoders"].push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  }
  return preset;
}

// It adds no frame: ClipTokenizer does, after it has cut the text.
Json clip_class() {
  Json preset = Json::parse(R"({
    "normalizer": {"type": "Sequence", "normalizers": [
      {"type": "NFC"}, {"type": "Replace", "pattern": {"Regex": "\\s+"}, "content": " "}, {"type": "Lowercase"}]},
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
      {"type": "Split", "behavior": "Removed", "invert": true}, {"type": "ByteLevel", "add_prefix_space": false}]},
    "model": {"end_of_word_suffix": "</w>", "unk_token": "<|endoftext|>"},
    "post_processor": null, "decoder": {"type": "ByteLevel"},
    "named": {"bos_token": "<|startoftext|>", "eos_token": "<|endoftext|>", "unk_token": "<|endoftext|>",
              "pad_token": "<|endoftext|>"}})");
  preset["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] =
      R"(<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+)";
  return preset;
}

Json preset_of(const Settings& config, const std::string& model_type) {
  if (model_type == "clip") return clip_class();
  const std::string name = class_of(config, model_type);
  if (name == "GPT2Tokenizer") return gpt2_class(config);
  if (name == "Qwen2Tokenizer") return qwen2_class(config);
  if (name == "LlamaTokenizer") return llama_class(config);
  return {{"named", Json::object()}};
}

AddedToken read_added_token(const Settings& entry, TokenId id, bool special) {
  return {.id = checked_id(id),
          .content = entry.text("content"),
          .special = special,
          .normalized = entry.flag("normalized", !special),
          .single_word = entry.flag("single_word", false),
          .lstrip = entry.flag("lstrip", false),
          .rstrip = entry.flag("rstrip", false)};
}

// One that the configuration calls special, by its role ("bos_token") or in a list, where it has none.
struct SpecialToken {
  std::string role;
  AddedToken token;
};

std::vector<SpecialToken> read_special_tokens(const Json& settings) {
  std::vector<SpecialToken> tokens;
  const auto add = [&](const std::string& role, const Json& value) {
    const Settings entry(value.is_string() ? Json{{"content", value}} : value, "a special token");
    tokens.push_back({role, read_added_token(entry, 0, true)});
  };
  for (const auto& item : settings.items()) {
    if (item.key().ends_with("_token") && (item.value().is_string() || item.value().is_object())) {
      add(item.key(), item.value());
    }
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    if (const Json* list = find_member(settings, key)) {
      for (const Json& value : *list) add("", value);
    }
  }
  return tokens;
}

// `older` is added_tokens.json, which has texts and ids alone. Where the files disagree, the later one wins.
std::vector<AddedToken> read_added_tokens(const Settings& older, const Settings& stages, const Settings& config,
                                          const std::vector<SpecialToken>& special_tokens) {
  std::map<TokenId, AddedToken> by_id;
  for (const auto& item : older.json().items()) {
    const TokenId id = checked_id(older.integer(item.key()));
    const bool special = std::ranges::any_of(
        special_tokens, [&](const SpecialToken& other) { return other.token.content == item.key(); });
    by_id[id] = {.id = id, .content = item.key(), .special = special, .normalized = !special};
  }
  const auto add = [&](const Settings& entry, TokenId id) {
    by_id[id] = read_added_token(entry, id, entry.flag("special", false));
  };
  for (const Settings& entry : stages.children("added_tokens")) add(entry, entry.integer("id"));
  const Settings listed = config.child("added_tokens_decoder");
  for (const auto& item : listed.json().items()) add(listed.child(item.key()), parse_integer(item.key()).value_or(-1));
  std::vector<AddedToken> tokens;
  tokens.reserve(by_id.size());
  for (auto& [id, token] : by_id) tokens.push_back(std::move(token));
  return tokens;
}

// A token that neither the vocabulary nor the added ones have gets the next free id.
void add_special_token(SpecialToken special, TokenizerSpecification& specification) {
  AddedToken& token = special.token;
  std::vector<AddedToken>& added = specification.added_tokens;
  if (!special.role.empty()) specification.named_tokens[special.role] = token.content;
  if (const auto known = std::ranges::find(added, token.content, &AddedToken::content); known != added.end()) {
    if (!special.role.empty()) known->special = true;
    return;
  }
  token.id = std::ssize(specification.vocabulary);
  for (const AddedToken& other : added) token.id = std::max(token.id, other.id + 1);
  if (specification.vocabulary.contains(token.content)) token.id = specification.vocabulary.at(token.content);
  added.push_back(std::move(token));
}

}  // namespace

TokenizerSpecification read_tokenizer(const fs::path& folder, const std::string& model_type) {
  const bool older_layout = model_type == "clip" && !fs::exists(folder / "tokenizer.json");
  TokenizerSpecification specification =
      older_layout ? read_vocabulary_and_merges(folder) : read_tokenizer_json(folder / "tokenizer.json");
  const Settings config = Settings::read_if_present(folder / "tokenizer_config.json");
  config.expect_off("split_special_tokens", false);
  config.expect_off("fix_mistral_regex", false);
  config.expect_off("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output", false);

  const Json preset = preset_of(config, model_type);
  specification.stages.update(preset);

  const auto older_file = [&](const char* name) {
    return config.find("added_tokens_decoder") ? Settings(Json::object(), name)
                                               : Settings::read_if_present(folder / name);
  };
  Json special = preset.at("named");
  special.update(config.json());
  special.update(older_file("special_tokens_map.json").json());
  const std::vector<SpecialToken> special_tokens = read_special_tokens(special);
  specification.added_tokens = read_added_tokens(older_file("added_tokens.json"),
                                                 {specification.stages, "tokenizer.json"}, config, special_tokens);
  for (const SpecialToken& token : special_tokens) add_special_token(token, specification);
  return specification;
}

}  // namespace promptherd
