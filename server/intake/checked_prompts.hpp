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

// Prompts that were read once and found sound. They wait on disk, so their number does not matter to memory.
class CheckedPrompts {
 public:
  // Sees each prompt that has parameters or messages of its own, and may add to it or refuse it.
  using Completion = std::function<void(NewPrompt&)>;

  // Duplicate ids are refused too. `check_wanted` is that of ReadLimits.
  CheckedPrompts(const GivenPrompts& given, const Declaration& engine, std::uint32_t seed,
                 const fs::path& scratch_folder, const Completion& complete, const std::function<void()>& check_wanted);

  std::int64_t count() const { return count_; }
  const Reading& reading() const { return reading_; }

  // Refuses the first prompt whose id is among `earlier`, or is that of a prompt before it.
  void check_ids(const IdSource& earlier) const;

  // In order, with the place of each. Stops once `visit` returns false.
  void read(const std::function<bool(PromptRow&&, std::int64_t place)>& visit) const;

 private:
  void add(const NewPrompt& prompt);

  fs::path scratch_folder_;
  Scratch rows_;
  Scratch id_hashes_;
  std::string texts_;  // Of the row that is being added.
  std::int64_t count_ = 0;
  Reading reading_;
};

}  // namespace promptherd
