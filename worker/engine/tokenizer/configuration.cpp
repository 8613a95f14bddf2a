#include "worker/engine/tokenizer/configuration.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "worker/engine/runtime/settings.hpp"

namespace promptherd {
namespace {

// Of that type, alone or in a sequence. Null if there is none.
const Json* find_stage(const Json& stage, std::string_view type) {
  if (text_or_empty(stage, "type") == type) return &stage;
  if (!stage.is_structured()) return nullptr;
  for (const Json& inner : stage) {
    if (const Json* found = find_stage(inner, type)) return found;
  }
  return nullptr;
}

Json byte_level_stage(bool prefix_space, bool splits = true) {
  return {{"type", "ByteLevel"}, {"add_prefix_space", prefix_space}, {"trim_offsets", true}, {"use_regex", splits}};
}

Json split_before(const Json& next, const char* pattern, const char* behaviour, bool inverted) {
  const Json split = {
      {"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", behaviour}, {"invert", inverted}};
  return {{"type", "Sequence"}, {"pretokenizers", {split, next}}};
}

// These return the stages of one of transformers' classes, and its default special tokens as "named".
Json gpt2_class(const Settings& config) {
  return {{"pre_tokenizer", byte_level_stage(config.flag("add_prefix_space", false))},
          {"decoder", byte_level_stage(true)},
          {"named", {{"unk_token", "<|endoftext|>"}, {"bos_token", "<|endoftext|>"}, {"eos_token", "<|endoftext|>"}}}};
}

Json qwen2_class(const Settings& config) {
  const char* words =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const Json bytes = byte_level_stage(config.flag("add_prefix_space", false), false);
  return {{"normalizer", {{"type", "NFC"}}},
          {"pre_tokenizer", split_before(bytes, words, "Isolated", false)},
          {"decoder", byte_level_stage(true)},
          {"named", {{"unk_token", "<|endoftext|>"}, {"eos_token", "<|endoftext|>"}, {"pad_token", "<|endoftext|>"}}}};
}

Json llama_class(const Settings& config) {
  Json preset = Json::parse(R"({
    "normalizer": null,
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

Json clip_class() {
  Json preset = Json::parse(R"({
    "normalizer": {"type": "Sequence", "normalizers": [
      {"type": "NFC"}, {"type": "Replace", "pattern": {"Regex": "\\s+"}, "content": " "}, {"type": "Lowercase"}]},
    "named": {"bos_token": "<|startoftext|>", "eos_token": "<|endoftext|>", "unk_token": "<|endoftext|>",
              "pad_token": "<|endoftext|>"}})");
  const char* words = R"(<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+)";
  preset["pre_tokenizer"] = split_before(byte_level_stage(false), words, "Removed", true);
  preset["decoder"] = byte_level_stage(true);
  return preset;
}

Json bert_class(const Settings& config, Json normalizer) {
  normalizer["lowercase"] = config.flag("do_lower_case", normalizer.at("lowercase"));
  normalizer["handle_chinese_chars"] = config.flag("tokenize_chinese_chars", normalizer.at("handle_chinese_chars"));
  if (config.find("strip_accents") != nullptr) normalizer["strip_accents"] = config.flag("strip_accents", false);
  return {{"normalizer", std::move(normalizer)}};
}

std::string class_of(const Settings& config, const std::string& model_type) {
  // AutoTokenizer overrules the configuration of these two.
  if (model_type == "mistral") return "";
  if (model_type == "qwen2") return "Qwen2Tokenizer";
  const std::map<std::string, std::string> usual = {{"gpt2", "GPT2Tokenizer"}, {"qwen3", "Qwen2Tokenizer"}};
  return replace_all(config.text("tokenizer_class", usual.contains(model_type) ? usual.at(model_type) : ""), "Fast",
                     "");
}

// Whether both spell bytes in the same way, and the file has no pattern of its own to split words by.
bool is_same_scheme(const Json& file, const Json& preset) {
  const auto is_byte_level = [](const Json& stages) {
    return find_stage(stages.at("pre_tokenizer"), "ByteLevel") != nullptr;
  };
  const Json* own = find_stage(file.at("pre_tokenizer"), "Split");
  const Json* usual = find_stage(preset.at("pre_tokenizer"), "Split");
  return is_byte_level(file) == is_byte_level(preset) &&
         (own == nullptr || (usual != nullptr && own->at("pattern") == usual->at("pattern")));
}

Json preset_of(const Settings& config, const std::string& model_type, const Json& stages) {
  if (model_type == "clip") return clip_class();
  if (const Json& normalizer = stages.at("normalizer"); text_or_empty(normalizer, "type") == "BertNormalizer")
    return bert_class(config, normalizer);
  const std::string name = class_of(config, model_type);
  Json preset;
  if (name == "GPT2Tokenizer") preset = gpt2_class(config);
  if (name == "Qwen2Tokenizer") preset = qwen2_class(config);
  if (name == "LlamaTokenizer") preset = llama_class(config);
  return !preset.is_null() && is_same_scheme(stages, preset) ? preset : Json::object();
}

Json read_added_token(const Settings& entry, bool special) {
  return {{"content", entry.text("content")},
          {"single_word", entry.flag("single_word", false)},
          {"lstrip", entry.flag("lstrip", false)},
          {"rstrip", entry.flag("rstrip", false)},
          {"normalized", entry.flag("normalized", !special)},
          {"special", special}};
}

// One that the configuration calls special, by its role ("bos_token") or in a list, where it has none.
struct SpecialToken {
  std::string role;
  Json token;
};

std::vector<SpecialToken> read_special_tokens(const Json& settings) {
  std::vector<SpecialToken> tokens;
  const auto add = [&](const std::string& role, const Json& value) {
    const Settings entry(value.is_string() ? Json{{"content", value}} : value, "a special token");
    tokens.push_back({role, read_added_token(entry, true)});
  };
  for (const auto& item : settings.items()) {
    if (item.key().ends_with("_token") && (item.value().is_string() || item.value().is_object()))
      add(item.key(), item.value());
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    const Json* list = find_member(settings, key);
    if (list == nullptr) continue;
    for (const auto& item : list->items()) add(list->is_object() ? item.key() : "", item.value());
  }
  return tokens;
}

// What the files add to the tokens that tokenizer.json has, or change in them. They go by id, since a new token gets
// the next free one. `older` is added_tokens.json, which has texts and ids alone.
Json read_added_tokens(const Json& stages, const Settings& older, const Settings& config,
                       const std::vector<SpecialToken>& special_tokens) {
  std::map<std::string, Json> known;
  for (Json token : stages.at("added_tokens")) {
    token.erase("id");
    known[token.at("content")] = token;
  }
  std::map<std::int64_t, Json> by_id;
  for (const auto& item : older.json().items()) {
    const bool special = std::ranges::any_of(
        special_tokens, [&](const SpecialToken& other) { return text_or_empty(other.token, "content") == item.key(); });
    if (!known.contains(item.key()))
      by_id[older.integer(item.key())] = read_added_token(older.with_only("content", item.key()), special);
  }
  const Settings listed = config.child("added_tokens_decoder");
  for (const auto& item : listed.json().items()) {
    const Settings entry(item.value(), "'added_tokens_decoder' of tokenizer_config.json");
    by_id[parse_integer(item.key()).value_or(-1)] = read_added_token(entry, entry.flag("special", false));
  }

  Json added = Json::array();
  const auto add = [&](const Json& token) {
    if (std::exchange(known[token.at("content")], token) != token) added.push_back(token);
  };
  for (const auto& [id, token] : by_id) add(token);
  for (const auto& [role, given] : special_tokens) {
    const auto found = known.find(given.at("content"));
    Json token = found == known.end() ? given : found->second;
    if (!role.empty()) token["special"] = true;
    add(token);
  }
  return added;
}

}  // namespace

TokenizerChanges read_tokenizer_changes(const fs::path& folder, const std::string& model_type, const Json& stages) {
  const Settings config = Settings::read_if_present(folder / "tokenizer_config.json");
  config.expect_off("split_special_tokens", false);
  config.expect_off("fix_mistral_regex", false);
  config.expect_off("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output", false);
  TokenizerChanges changes{preset_of(config, model_type, stages)};

  const auto older_file = [&](const char* name) {
    return config.find("added_tokens_decoder") ? Settings(Json::object(), name)
                                               : Settings::read_if_present(folder / name);
  };
  Json special = changes.stages.value("named", Json::object());
  special.update(config.json());
  special.update(older_file("special_tokens_map.json").json());
  const std::vector<SpecialToken> special_tokens = read_special_tokens(special);
  changes.stages["added_tokens"] = read_added_tokens(stages, older_file("added_tokens.json"), config, special_tokens);
  for (const auto& [role, token] : special_tokens) {
    if (!role.empty()) changes.named_tokens[role] = token.at("content");
  }
  return changes;
}

std::string clip_tokenizer_json(const fs::path& folder) {
  const std::string vocabulary = read_file(folder / "vocab.json");
  const std::string lines = read_file(folder / "merges.txt");
  constexpr std::size_t unmerged_tokens = 2 * 256 + 2;
  if (lines.empty() && nlohmann::json::parse(vocabulary, nullptr, false).size() > unmerged_tokens)
    refuse("merges.txt is empty. Download or copy it again.");
  Json merges = Json::array();
  for (const std::string& line : split(replace_all(lines, "\r", "\n"), '\n')) {
    if (!trim(line).empty() && !contains(line, "#version:")) merges.push_back(trim(line));
  }
  return fmt::format(R"({{"model": {{"type": "BPE", "end_of_word_suffix": "</w>", "unk_token": "<|endoftext|>",
                        "vocab": {}, "merges": {}}}}})",
                     vocabulary.substr(vocabulary.starts_with("\uFEFF") ? 3 : 0), dump_json(merges));
}

}  // namespace promptherd
