#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "worker/engine/tokenizer/byte_level.hpp"
#include "worker/engine/tokenizer/stages.hpp"

namespace promptherd {
namespace {

// Which ends of a match are the ends of a piece.
struct Cuts {
  bool before = true;
  bool after = true;
};

std::vector<Piece> cut(const Piece& piece, const Regex& pattern, Cuts cuts = {}) {
  std::vector<Piece> pieces;
  std::size_t start = 0;
  const auto cut_at = [&](std::size_t end) {
    if (end > start) pieces.push_back({piece.text.substr(start, end - start), piece.starts_text && start == 0});
    start = end;
  };
  for (const std::string_view match : pattern.find_all(piece.text)) {
    const std::size_t offset = match.data() - piece.text.data();
    if (cuts.before) cut_at(offset);
    if (cuts.after) cut_at(offset + match.size());
  }
  cut_at(piece.text.size());
  return pieces;
}

PreTokenizer split_by(const Regex& pattern, Cuts cuts = {}) {
  return [pattern, cuts](const Piece& piece) { return cut(piece, pattern, cuts); };
}

PreTokenizer keep_matches(const Settings& entry) {
  if (!entry.flag("invert", false)) entry.expect_off("behavior");
  return [pattern = pattern_of(entry)](const Piece& piece) {
    std::vector<Piece> pieces;
    for (const std::string_view match : pattern.find_all(piece.text)) {
      pieces.push_back({std::string(match), piece.starts_text && match.data() == piece.text.data()});
    }
    return pieces;
  };
}

PreTokenizer split_by(const Settings& entry) {
  const std::string behavior =
      entry.choice("behavior", {"Isolated", "MergedWithPrevious", "MergedWithNext", "Removed"});
  if (behavior == "Removed") return keep_matches(entry);
  if (behavior != "Isolated") entry.expect_off("invert", false);
  return split_by(pattern_of(entry), {behavior != "MergedWithPrevious", behavior != "MergedWithNext"});
}

PreTokenizer byte_level(const Settings& entry) {
  const Regex words(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
  return [words, prefix = entry.flag("add_prefix_space", true), split = entry.flag("use_regex", true)](Piece piece) {
    if (prefix && !piece.text.starts_with(' ')) piece.text = " " + piece.text;
    std::vector<Piece> pieces = split ? cut(piece, words) : std::vector{piece};
    for (Piece& part : pieces) part.text = to_byte_alphabet(part.text);
    return pieces;
  };
}

PreTokenizer metaspace(const Settings& entry) {
  const std::string space = entry.text("replacement");
  return [space, spaces = Regex::literal(space), scheme = prepend_scheme_of(entry),
          split = entry.flag("split", true)](Piece piece) {
    piece.text = replace_all(piece.text, " ", space);
    const bool prepend = scheme == "always" || (scheme == "first" && piece.starts_text);
    if (prepend && !piece.text.starts_with(space)) piece.text = space + piece.text;
    return split ? cut(piece, spaces, {.after = false}) : std::vector{piece};
  };
}

PreTokenizer sequence(const Settings& entry) {
  std::vector<PreTokenizer> stages;
  for (const Settings& stage : entry.children("pretokenizers")) stages.push_back(make_pre_tokenizer(stage));
  return [stages](const Piece& whole) {
    std::vector pieces{whole};
    for (const PreTokenizer& stage : stages) {
      for (const Piece& piece : std::exchange(pieces, {})) std::ranges::move(stage(piece), std::back_inserter(pieces));
    }
    return pieces;
  };
}

}  // namespace

std::string prepend_scheme_of(const Settings& entry) {
  if (!entry.flag("add_prefix_space", true)) return "never";
  return entry.choice("prepend_scheme", {"always", "first", "never"}, "always");
}

PreTokenizer make_pre_tokenizer(const Settings& entry) {
  const std::string type = entry.choice("type", {"Sequence", "ByteLevel", "Metaspace", "Split", "Digits"}, "Sequence");
  if (type == "ByteLevel") return byte_level(entry);
  if (type == "Metaspace") return metaspace(entry);
  if (type == "Split") return split_by(entry);
  if (type == "Digits") return split_by(Regex(entry.flag("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)"));
  return sequence(entry);
}

}  // namespace promptherd
