#include "worker/engine/text/sequence.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <set>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/loops.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// The blank tokens that may stand between a thought and a choice.
constexpr std::int64_t most_blanks = 2;

void check_known(std::span<const TokenId> tokens, std::string_view owner, std::int64_t vocabulary) {
  if (tokens.empty()) return;
  if (const TokenId highest = std::ranges::max(tokens); highest >= vocabulary) {
    refuse(
        "{} has the token {}, but the network knows only {}. Check that the tokenizer and the weights belong "
        "together.",
        owner, highest, vocabulary);
  }
}

// The one that has tokens on both sides of the place.
const PromptPicture* picture_across(const std::vector<PromptPicture>& pictures, std::int64_t place) {
  const auto found = std::ranges::upper_bound(pictures, place, {}, &PromptPicture::end);
  return found != pictures.end() && found->first < place ? &*found : nullptr;
}

}  // namespace

Sequence::Sequence(const TextCheckpoint& checkpoint, GrammarCompiler& grammars, const Request& request,
                   const Settings& params, EncodedPrompt prompt, std::int64_t cache_tokens)
    : checkpoint_(&checkpoint),
      cache_tokens_(cache_tokens),
      id_(request.id),
      seed_(request.seed),
      generation_(checkpoint.defaults.with(params, checkpoint.architecture.vocabulary)),
      reader_(checkpoint.prompter, prompt.text, params, request.messages) {
  // A special token never shows in the text, so a stop text that spells one has to be met by its id.
  for (const std::string& stop : generation_.stop) {
    if (const auto id = checkpoint.prompter.tokenizer().special_token(stop)) generation_.end_tokens.insert(*id);
  }
  if (!generation_.choices.empty()) prepare_choices(params, prompt);
  tokens_ = std::move(prompt.tokens);
  pictures_ = std::move(prompt.pictures);
  prompt_length_ = std::ssize(tokens_);
  check_prompt();
  constraint_ = grammars.constrain(params, reader_, generation_.end_tokens);
  if (constraint_) write_forced();
  if (phase_ == Phase::scoring) begin_scoring();
}

void Sequence::prepare_choices(const Settings& params, EncodedPrompt& prompt) {
  phase_ = reader_.thought_token() ? Phase::may_think : Phase::scoring;
  if (reader_.starts_in_thought()) phase_ = Phase::thinking;
  const Tokenizer& tokenizer = checkpoint_->prompter.tokenizer();
  const bool continues = phase_ == Phase::scoring && (!prompt.is_chat || params.flag("continue_final_message", false));
  std::vector<Candidate> candidates = continues ? encode_continuations(generation_.choices, tokenizer, prompt)
                                                : encode_answers(generation_.choices, tokenizer);
  const std::int64_t vocabulary = checkpoint_->architecture.vocabulary;
  for (const Candidate& candidate : candidates) check_known(candidate.tokens, "a choice", vocabulary);
  const std::set<TokenId>& ends = generation_.end_tokens;
  choices_ = std::make_unique<ChoiceTree>(std::move(candidates),
                                          std::set(ends.begin(), ends.lower_bound(prompt.is_chat ? vocabulary : 0)));
}

void Sequence::check_prompt() const {
  const Architecture& shape = checkpoint_->architecture;
  if (tokens_.empty()) refuse("the prompt is empty, so the model has nothing to continue. Give it some text.");
  const std::int64_t needed = prompt_length_ + (choices_ ? choices_->longest() : 0);
  if (needed >= shape.context_length) {
    refuse(
        "the prompt is too long: it has {} tokens{}, and the model's context holds {} with the completion. Shorten it.",
        needed, needed > prompt_length_ ? " with the longest choice" : "", shape.context_length);
  }
  if (needed > cache_tokens_) refuse("{}", cache_too_small());
  check_known(tokens_, "the prompt", shape.vocabulary);
}

bool Sequence::is_done() const {
  return has_failed() || (end_ != End::none && (!generation_.logprobs || logprobs_.size() == completion().size()));
}

std::int64_t Sequence::longest() const {
  if (phase_ == Phase::scoring) return answer_start_ + choices_->longest();
  return std::min(
      {prompt_length_ + generation_.max_tokens - 1, checkpoint_->architecture.context_length, cache_tokens_});
}

bool Sequence::is_beyond_rereading() const {
  const std::int64_t limit = checkpoint_->architecture.rereads_beyond;
  return limit > 0 && length() > limit;
}

PrefixCache::Key Sequence::key() const {
  PrefixCache::Key key(tokens_.begin(), tokens_.begin() + prompt_length_);
  for (const PromptPicture& picture : pictures_) {
    const auto digest = static_cast<std::int64_t>(picture.digest) | std::numeric_limits<std::int64_t>::min();
    std::fill_n(key.begin() + picture.first, picture.count, digest);
  }
  // Prompts that are turned at other frequencies differ from their first token on.
  const Architecture& shape = checkpoint_->architecture;
  if (!shape.rope.depends_on_length()) return key;
  const std::int64_t tokens = shape.rereads_beyond > 0 ? length() : prompt_length_;
  const std::vector<float> frequencies = shape.rope.frequencies(tokens);
  if (frequencies != shape.rope.frequencies(0)) {
    const bool is_utmost = frequencies == shape.rope.frequencies(shape.context_length);
    key.front() ^= (is_utmost ? shape.context_length : tokens) * (std::int64_t{1} << 32U);
  }
  return key;
}

// The first place whose logits are still needed.
std::int64_t Sequence::first_output() const {
  if (phase_ == Phase::scoring) return answer_start_ + choices_->depth() - 1;
  return (generation_.logprobs ? prompt_length_ + std::ssize(logprobs_) : length()) - 1;
}

std::int64_t Sequence::usable(std::int64_t tokens) const {
  tokens = std::min(tokens, first_output());
  const PromptPicture* picture = picture_across(pictures_, tokens);
  return picture != nullptr ? picture->first : tokens;
}

Row Sequence::plan(std::int64_t spare_tokens, std::int64_t spare_outputs) const {
  const std::int64_t first = first_output();
  std::int64_t end = std::min({length(), cached_ + 1 + spare_tokens, first + 1 + spare_outputs});
  if (const PromptPicture* picture = picture_across(pictures_, end))
    end = picture->first > cached_ ? picture->first : picture->end();
  Row row{.tokens = std::span(tokens_).first(length()),
          .prompt_length = prompt_length_,
          .cached = cached_,
          .count = end - cached_,
          .outputs = std::max<std::int64_t>(end - first, 0),
          .pictures = pictures_,
          .picks = end == std::ssize(tokens_) && phase_ != Phase::scoring,
          .sampling = generation_.sampling,
          .draw = draw_at(seed_, std::ssize(completion())),
          .bias = &generation_.logit_bias,
          .penalties = &penalties_,
          .constraint = constraint_.get(),
          .alternatives = generation_.logprobs.value_or(0)};
  for (std::int64_t i = 0; i < row.outputs; ++i) {
    if (phase_ == Phase::scoring) {
      row.asked.push_back(choices_->asked(i));
    } else if (generation_.logprobs) {
      const auto known = std::span(tokens_).subspan(first + i + 1);
      row.asked.push_back(known.first(std::min<std::size_t>(known.size(), 1)));
    }
  }
  return row;
}

void Sequence::advance(const Row& row, Outcome outcome) {
  cached_ = row.end();
  if (!outcome.is_finite) {
    end_ = End::not_finite;
  } else if (phase_ == Phase::scoring) {
    for (Scores& scores : outcome.scores) choices_->take(std::move(scores));
    if (cached_ == length()) enter_branch();
  } else {
    std::ranges::move(outcome.scores, std::back_inserter(logprobs_));
    if (row.picks && !choices_) write(outcome.token);
    if (row.picks && choices_ && !write_before_choices(outcome.token)) begin_scoring();
  }
}

void Sequence::append(TokenId token) {
  tokens_.push_back(token);
  if (generation_.presence_penalty == 0 && generation_.frequency_penalty == 0) return;
  float& penalty = penalties_.try_emplace(token, -generation_.presence_penalty).first->second;
  penalty -= static_cast<float>(generation_.frequency_penalty);
}

// How many more tokens the completion may have.
std::int64_t Sequence::room() const {
  return std::min(prompt_length_ + generation_.max_tokens, checkpoint_->architecture.context_length) -
         std::ssize(tokens_);
}

Sequence::End Sequence::end_after_last_token() const {
  if (generation_.end_tokens.contains(tokens_.back())) return End::end_token;
  if (room() == 0 || (!choices_ && reader_.meets_stop_text(completion(), generation_.stop))) return End::limit;
  if (generation_.stops_loops && ends_in_loop(completion())) return End::loop;
  return std::ssize(tokens_) > cache_tokens_ ? End::cache_full : End::none;
}

void Sequence::write(TokenId token) {
  append(token);
  end_ = end_after_last_token();
  if (!constraint_) return;
  constraint_->accept(token);
  write_forced();
}

// The next step reads them as it would a prompt.
void Sequence::write_forced() {
  const std::vector<TokenId> forced = end_ == End::none ? constraint_->take_forced(room()) : std::vector<TokenId>();
  std::size_t written = 0;
  for (; written < forced.size() && end_ == End::none; ++written) {
    append(forced[written]);
    end_ = end_after_last_token();
  }
  if (written == forced.size() && end_ != End::end_token && constraint_->finished()) end_ = End::whole;
  if (!constraint_->error().empty()) end_ = End::grammar_failed;
}

// Returns false if the answer begins here. The token that the model picked for its start is then left out.
bool Sequence::write_before_choices(TokenId token) {
  if (phase_ == Phase::may_think && token != reader_.thought_token()) return false;
  if (phase_ == Phase::after_thought &&
      (length() == answer_start_ + most_blanks || !trim(checkpoint_->prompter.tokenizer().spelling(token)).empty())) {
    return false;
  }
  write(token);
  if (phase_ != Phase::after_thought) {
    phase_ = reader_.after_thought(completion()) ? Phase::after_thought : Phase::thinking;
    answer_start_ = std::ssize(tokens_);
  }
  return end_ != End::limit || phase_ == Phase::thinking;  // max_tokens bounds the thought alone.
}

void Sequence::begin_scoring() {
  answer_start_ = std::ssize(tokens_);
  if (generation_.logprobs) logprobs_.resize(completion().size());
  const std::int64_t needed = answer_start_ + choices_->longest();
  end_ = needed > cache_tokens_ ? End::cache_full : End::none;
  if (needed >= checkpoint_->architecture.context_length) end_ = End::limit;
  if (end_ != End::none) return;
  phase_ = Phase::scoring;
  enter_branch();
}

void Sequence::enter_branch() {
  tokens_.resize(answer_start_);
  if (!choices_->is_scored()) {
    std::ranges::copy(choices_->branch(), std::back_inserter(tokens_));
    cached_ = usable(cached_);
    return;
  }
  verdict_ = choices_->verdict();
  for (const Scores& step : verdict_.tokens) {
    tokens_.push_back(step.asked.front().token);
    if (generation_.logprobs) logprobs_.push_back(step);
  }
  end_ = End::chosen;
}

}  // namespace promptherd
