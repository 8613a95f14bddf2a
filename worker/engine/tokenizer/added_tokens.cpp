#include "worker/engine/tokenizer/added_tokens.hpp"

#include "worker/engine/unicode/unicode.hpp"

namespace promptherd {

void AddedTokenFinder::add(AddedToken token) {
  if (token.content.empty()) return;
  auto& similar = by_first_byte_[static_cast<unsigned char>(token.content.front())];
  similar.push_back(std::move(token));
}

const AddedToken* AddedTokenFinder::match(std::string_view text) const {
  const AddedToken* longest = nullptr;
  for (const AddedToken& token : by_first_byte_[static_cast<unsigned char>(text.front())]) {
    if (text.starts_with(token.content) && (!longest || token.content.size() > longest->content.size()))
      longest = &token;
  }
  return longest;
}

std::vector<Segment> AddedTokenFinder::split(const Piece& piece) const {
  const std::string_view text = piece.text;
  const auto before = [&](std::size_t offset) { return last_character(text.substr(0, offset)); };
  const auto after = [&](std::size_t offset) { return first_character(text.substr(offset)); };
  std::vector<Segment> segments;
  std::size_t done = 0;
  const auto add_text_up_to = [&](std::size_t end) {
    if (end > done) segments.push_back({{}, {piece.text.substr(done, end - done), piece.starts_text && done == 0}});
  };

  for (std::size_t offset = 0; offset < text.size();) {
    const AddedToken* token = match(text.substr(offset));
    std::size_t start = offset;
    offset += token ? token->content.size() : 1;
    if (token == nullptr) continue;
    std::size_t end = offset;
    if (token->single_word &&
        (is_word_character(code_point(before(start))) || is_word_character(code_point(after(end))))) {
      continue;
    }
    while (token->lstrip && start > done && is_white_space(code_point(before(start)))) start -= before(start).size();
    while (token->rstrip && is_white_space(code_point(after(end)))) end += after(end).size();
    add_text_up_to(start);
    segments.push_back({token->id, {}});
    done = end;
  }
  add_text_up_to(text.size());
  return segments;
}

}  // namespace promptherd
