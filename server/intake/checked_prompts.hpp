#pragma once

#include <cstdint>
#include <functional>

#include "server/campaigns/submission.hpp"
#include "server/intake/given_prompts.hpp"
#include "server/intake/scratch.hpp"

namespace promptherd {

// Calls its argument with each id, as JSON text.
using IdSource = std::function<void(const std::function<void(const std::string&)>&)>;

// The message for a prompt whose id, as JSON text, was first seen at `first_place`.
std::string repeated_id_message(const std::string& id, const std::string& first_place);

// Sees each prompt that is more than a plain text or is a second run, and may add to it or refuse it.
using Completion = std::function<void(NewPrompt&, bool is_second_run)>;

// Passes the prompt to `sink`, by way of `complete` if that is for it.
void complete_prompt(const NewPrompt& prompt, bool is_second_run, const Completion& complete, const PromptSink& sink);

// Without its id and seed.
PromptRow row_of(const NewPrompt& prompt);

struct CheckedPrompt {
  PromptRow row;
  std::int64_t place = 0;    // As in Reading.
  std::int64_t unswept = 0;  // The values of a sweep share this index, and their seed.
  bool has_own_seed = false;
};

// Prompts that were read once and found sound. They wait on disk, so their number does not matter to memory.
class CheckedPrompts {
 public:
  // Duplicate ids are refused too. `check_wanted` is that of ReadLimits.
  CheckedPrompts(const GivenPrompts& given, const Declaration& engine, std::uint32_t seed,
                 const fs::path& scratch_folder, const Completion& complete, const std::function<void()>& check_wanted);

  std::int64_t count() const { return count_; }
  const Attachments& attachments() const { return *attachments_; }
  bool has_ids() const { return id_hashes_.size() > 0; }
  const Reading& reading() const { return reading_; }

  // Refuses the first prompt whose id is among `earlier`, or is that of a prompt before it.
  void check_ids(const IdSource& earlier) const;

  // In order, with the seeds that they have if the first gets the index `first`.
  void read(std::int64_t first, const std::function<void(CheckedPrompt&&)>& visit) const;

 private:
  void add(const NewPrompt& prompt);

  std::shared_ptr<const Attachments> attachments_;
  Variations variations_;
  std::uint32_t seed_;
  std::vector<bool> repeats_;  // Whether each prompt, before its variations, asks the same as an earlier one.
  fs::path scratch_folder_;
  Scratch rows_;
  Scratch id_hashes_;
  std::string texts_;  // Of the row that is being added.
  std::int64_t count_ = 0;
  Reading reading_;
};

}  // namespace promptherd
