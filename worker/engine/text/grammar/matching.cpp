#include "worker/engine/text/grammar/matching.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/base/text.hpp"

namespace promptherd {
namespace {

constexpr int most_newline_tokens = 2;  // Between a thought and its answer.

std::vector<std::uint32_t> words_in(const std::string& bytes) {
  std::vector<std::uint32_t> words(bytes.size() / sizeof(std::uint32_t));
  if (!words.empty()) std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

class Matching : public Constraint {
 public:
  Matching(std::shared_ptr<const crate::Matcher> grammar, MatchingTerms terms)
      : grammar_(std::move(grammar)),
        terms_(std::move(terms)),
        thought_token_(terms_.reader.thought_token()),
        call_token_(terms_.reader.call_token()),
        stage_(terms_.reader.starts_in_thought() ? Stage::thought : Stage::answer) {}

  std::span<const std::uint32_t> mask() override {
    if (stage_ != Stage::answer) return {};
    if (mask_.empty()) compute_mask();
    return mask_;
  }

  void accept(TokenId token) override {
    mask_.clear();
    if (terms_.end_tokens.contains(token) || stage_ == Stage::free) return;
    if (stage_ == Stage::thought) {
      think(token);
    } else if (token == thought_token_) {
      stage_ = Stage::thought;
    } else if (token == call_token_) {
      stage_ = Stage::free;
    } else if (is_listed(token, newlines_)) {
      if (++newlines_taken_ == most_newline_tokens) newlines_.clear();
    } else {
      advance({static_cast<std::uint32_t>(token)});
    }
  }

  std::vector<TokenId> take_forced(std::int64_t most) override {
    std::vector<TokenId> taken;
    while (stage_ == Stage::answer && !is_over_ && !has_detours() && std::ssize(taken) < most) {
      if (matcher() == nullptr || !succeeds(crate::matcher_forced(matcher(), crate::into(output_)))) break;
      std::vector<std::uint32_t> forced = words_in(output_);
      const auto is_barred = [&](TokenId token) {
        return token >= terms_.vocabulary || terms_.end_tokens.contains(token);
      };
      forced.resize(std::min(std::ranges::find_if(forced, is_barred) - forced.begin(), most - std::ssize(taken)));
      if (forced.empty()) break;
      advance(forced);
      taken.insert(taken.end(), forced.begin(), forced.end());
    }
    return taken;
  }

  bool finished() const override { return is_over_; }
  const std::string& error() const override { return error_; }

 private:
  // Free is a call of a tool in place of the answer, or what follows a failure.
  enum class Stage { thought, answer, free };

  // Whether something else than the answer may still come first.
  bool has_detours() const { return thought_token_ || call_token_ || !newlines_.empty(); }

  // Null after a failure. A prompt that waits or thinks has no copy yet.
  crate::Matcher* matcher() {
    if (!matcher_) matcher_.reset(crate::matcher_copy(grammar_.get(), crate::into(output_)));
    succeeds(matcher_ != nullptr);
    return matcher_.get();
  }

  bool succeeds(bool outcome) {
    if (!outcome) give_up(plain_cause(output_));
    return outcome;
  }

  void give_up(std::string_view cause) {
    error_ = fmt::format("cannot keep the answer to its schema or regex: {}. Try a simpler one.", cause);
    stage_ = Stage::free;
    mask_.clear();
  }

  void set_allowed(TokenId token, bool is_allowed) {
    if (token >= terms_.vocabulary) return;
    const std::uint32_t bit = 1U << static_cast<std::uint32_t>(token % 32);
    std::uint32_t& word = mask_[static_cast<std::size_t>(token / 32)];
    word = is_allowed ? word | bit : word & ~bit;
  }

  void compute_mask() {
    bool may_end = false;
    if (matcher() == nullptr || !succeeds(crate::matcher_mask(matcher(), &may_end, crate::into(output_)))) return;
    mask_ = words_in(output_);
    mask_.resize(static_cast<std::size_t>((terms_.vocabulary + 31) / 32));
    if (const auto used = static_cast<std::uint32_t>(terms_.vocabulary % 32); used != 0)
      mask_.back() &= (1U << used) - 1;
    if (thought_token_) set_allowed(*thought_token_, true);
    if (call_token_) set_allowed(*call_token_, true);
    for (const TokenId token : newlines_) set_allowed(token, true);
    for (const TokenId token : terms_.end_tokens) set_allowed(token, may_end);
    if (std::ranges::all_of(mask_, [](std::uint32_t word) { return word == 0; }))
      give_up("the model has no token that may come next");
  }

  void advance(const std::vector<std::uint32_t>& tokens) {
    thought_token_ = call_token_ = std::nullopt;
    newlines_.clear();
    mask_.clear();
    if (matcher() != nullptr)
      succeeds(crate::matcher_accept(matcher(), crate::lend(std::span(tokens)), &is_over_, crate::into(output_)));
  }

  void think(TokenId token) {
    thought_.push_back(token);
    const std::optional<std::string> beyond = terms_.reader.after_thought(thought_);
    if (!beyond) return;
    stage_ = Stage::answer;
    thought_token_.reset();
    for (const char* text : {"\n", "\n\n"}) {
      if (const std::vector<TokenId> ids = terms_.tokenizer->encode(text, false); ids.size() == 1)
        newlines_.push_back(ids.front());
    }
    // A marker that is spelled in pieces may end in a token that has more.
    if (beyond->find_first_not_of(" \n") != std::string::npos)
      give_up("the model began its answer within the token that ended its thought");
  }

  std::shared_ptr<const crate::Matcher> grammar_;
  std::unique_ptr<crate::Matcher, decltype(&crate::matcher_free)> matcher_{nullptr, crate::matcher_free};
  MatchingTerms terms_;
  std::optional<TokenId> thought_token_;  // These three are the detours that are still open.
  std::optional<TokenId> call_token_;
  std::vector<TokenId> newlines_;
  int newlines_taken_ = 0;
  Stage stage_;
  bool is_over_ = false;
  std::vector<TokenId> thought_;
  std::vector<std::uint32_t> mask_;  // Empty until it is computed.
  std::string output_;               // Of the last call into the crate.
  std::string error_;
};

}  // namespace

std::shared_ptr<Constraint> start_matching(std::shared_ptr<const crate::Matcher> grammar, MatchingTerms terms) {
  return std::make_shared<Matching>(std::move(grammar), std::move(terms));
}

std::string plain_cause(const std::string& message) {
  std::vector<std::string> lines = names_of(split(message, '\n'), trim);
  // A regular expression's error comes with a drawing of its place.
  const auto said = std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with("error: "); });
  std::string cause = lines.empty() ? "the library gave no reason" : lines.front();
  if (said != lines.end()) cause = said->substr(said->find(' ') + 1);
  if (cause.starts_with("at 1(")) cause.erase(0, cause.find(": ") + 2);  // A place in the library's own wrapping.
  if (cause.starts_with("NoExtension")) cause = "no text fits it";
  if (cause.ends_with('.')) cause.pop_back();
  return shorten(cause, 300);
}

}  // namespace promptherd
