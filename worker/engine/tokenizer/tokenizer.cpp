#include "worker/engine/tokenizer/tokenizer.hpp"

#include <algorithm>
#include <cstring>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "worker/engine/crate/tokenizer.hpp"
#include "worker/engine/tokenizer/configuration.hpp"

namespace promptherd {
namespace {

std::shared_ptr<crate::Tokenizer> open_tokenizer(const fs::path& folder, const std::string& model_type) {
  const fs::path path = folder / "tokenizer.json";
  const bool whole = fs::exists(path);
  if (!whole && model_type != "clip") {
    refuse("there is no tokenizer.json. Write one with AutoTokenizer.from_pretrained(model).save_pretrained(folder).");
  }
  std::string error;
  crate::Tokenizer* tokenizer =
      crate::tokenizer_new(crate::lend(whole ? read_file(path) : clip_tokenizer_json(folder)), crate::into(error));
  if (tokenizer == nullptr) {
    refuse("{} is damaged ({}). Download or copy it again.",
           whole ? path.string() : (folder / "vocab.json or merges.txt").string(), shorten(error, 160));
  }
  return {tokenizer, crate::tokenizer_free};
}

Json stages_of(const crate::Tokenizer* tokenizer) {
  std::string text;
  if (!crate::tokenizer_describe(tokenizer, crate::into(text))) refuse("cannot read the tokenizer: {}.", text);
  return parse_json(text, "tokenizer.json");
}

}  // namespace

Tokenizer::Tokenizer(const fs::path& folder, const std::string& model_type) {
  const std::shared_ptr<crate::Tokenizer> tokenizer = open_tokenizer(folder, model_type);
  TokenizerChanges changes = read_tokenizer_changes(folder, model_type, stages_of(tokenizer.get()));
  if (std::string error;
      !crate::tokenizer_change(tokenizer.get(), crate::lend(dump_json(changes.stages)), crate::into(error))) {
    refuse("tokenizer_config.json does not fit the tokenizer ({}). Download or copy both again.", shorten(error, 160));
  }
  handle_ = tokenizer;

  Tables tables{.named_tokens = std::move(changes.named_tokens)};
  const Json stages = stages_of(handle());
  for (const Json& token : stages.at("added_tokens")) {
    tables.added_tokens[token.at("content")] = {token.at("id"), token.at("special")};
    if (token.at("special").get<bool>()) tables.special_spellings.add(token.at("content"));
  }

  // The frame of an empty text is both sides together. The first side is what a letter's tokens come after.
  tables.letter = encode("a", false);
  const std::vector<TokenId> both = encode("", true);
  const std::vector<TokenId> framed = encode("a", true);
  const auto side = std::ranges::mismatch(both, framed).in1;
  tables.frame = {{both.begin(), side}, {side, both.end()}};
  tables_ = std::make_shared<const Tables>(std::move(tables));
}

std::vector<TokenId> Tokenizer::encode(std::string_view text, bool framed, std::string_view mark) const {
  std::string bytes;
  if (!crate::tokenizer_encode(handle(), crate::lend(text), crate::lend(mark), framed, crate::into(bytes)))
    refuse("the tokenizer cannot read the text: {}.", shorten(bytes, 200));
  std::vector<TokenId> ids(bytes.size() / sizeof(TokenId));
  if (!ids.empty()) std::memcpy(ids.data(), bytes.data(), bytes.size());
  return ids;
}

std::vector<TokenId> Tokenizer::encode_text(const std::string& text) const {
  Disguise disguise(special_spellings(), text);
  const Disguise::Revealed revealed = disguise.reveal(disguise.hide_text(text));
  return encode(revealed.marked, false, revealed.mark);
}

std::string Tokenizer::decode(std::span<const TokenId> ids, bool keeps_special) const {
  std::string text;
  if (!crate::tokenizer_decode(handle(), crate::lend(ids), keeps_special, crate::into(text)))
    refuse("the tokenizer cannot write the text: {}.", shorten(text, 200));
  return text;
}

std::string Tokenizer::spelling(TokenId id) const {
  std::vector<TokenId> ids = tables_->letter;
  const std::string before = decode(ids, true);
  ids.push_back(id);
  const std::string text = decode(ids, true);
  return text.starts_with(before) ? text.substr(before.size()) : decode({&id, 1}, true);
}

std::optional<TokenId> Tokenizer::token_id(std::string_view text) const {
  const TokenId id = crate::tokenizer_find(handle(), crate::lend(text));
  return id < 0 ? std::nullopt : std::optional(id);
}

std::optional<TokenId> Tokenizer::special_token(const std::string& text) const {
  const auto found = added_tokens().find(text);
  return found == added_tokens().end() || !found->second.special ? std::nullopt : std::optional(found->second.id);
}

void Tokenizer::check_round_trip() const {
  constexpr std::string_view sentence = "why is the sky blue";  // Some tokenizers rightly lose capitals.
  const std::string returned = decode(encode(sentence, false));
  if (trim(returned) == sentence) return;
  refuse(
      "the tokenizer turns \"{}\" into \"{}\", so the model would not read what you write. Check that tokenizer.json "
      "and tokenizer_config.json are the model's own.",
      sentence, shorten(returned, 80));
}

std::string lower_case_unicode(std::string_view text) {
  std::string lower;
  if (!crate::text_lower_case(crate::lend(text), crate::into(lower))) refuse("{}.", lower);
  return lower;
}

}  // namespace promptherd
