#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "server/intake/attachments.hpp"
#include "server/intake/variations.hpp"

namespace promptherd {

inline constexpr std::int64_t max_submitted_prompts = 20'000'000;
inline constexpr std::int64_t max_submitted_bytes = std::int64_t{64} << 30U;

// What bounds the work of reading prompts, besides the limits of a submission.
struct ReadLimits {
  // Runs after every few megabytes or thousand prompts, and throws if nobody wants them any more.
  std::function<void()> check_wanted = [] {};
  std::int64_t free_disk_bytes = INT64_MAX;
  bool keeps_attachments = false;
};

// The results that the key "from" stands for.
struct EarlierResults {
  CampaignId campaign = 0;
  bool passes_files = false;  // The engine takes attachments.
  std::function<void(const RecordSink&)>
      read{};  // Each as a line of results.jsonl, whose `files` are {name, size, sha256, index}.
};

// The prompts that a request gives as a list, a file, a recipe or another campaign, with all that it asks to be done to
// them.
class GivenPrompts {
 public:
  // `body` has passed check_fields. Takes the list out of it.
  GivenPrompts(Json& body, const fs::path& uploads_folder, std::optional<EarlierResults> earlier = {});

  // Streams the sample that `seed` picks, multiplied and cut to the limit. A refusal, the sink's too, names the place.
  // Too many or too large prompts are refused before they are made.
  Reading read(const Declaration& engine, std::uint32_t seed, const ReadLimits& limits, const PromptSink& sink) const;

  // For an engine that turns out to take the files of earlier results. `body` is the constructor's.
  void pass_files(const Json& body);

  const Variations& variations() const { return variations_; }

  // Those of the prompts that have been read and kept.
  std::shared_ptr<const Attachments> attachments() const { return attachments_; }

  // Equal for the prompts that ask the same. The seeds of a chain must not depend on which results have come so far.
  std::uint64_t hash_of(const NewPrompt& prompt, std::int64_t index) const {
    return earlier_ ? static_cast<std::uint64_t>(index) : hash_of_request(prompt);
  }

  // All that one of those results becomes, whatever the sample and the limit. What it cannot be is its refusal.
  std::vector<NewPrompt> read_result(Json line, const Declaration& engine) const;

  // For the record: {name, path, size, sha256, options}.
  const Json& source() const { return source_; }

 private:
  // The prompts before they are sampled, multiplied and cut to the limit.
  struct Source {
    std::int64_t count = 0;
    std::int64_t mean_bytes = 0;
  };

  Reading read_taken(const Declaration& engine, std::uint32_t seed, const Source& source, const ReadLimits& limits,
                     const PromptSink& sink) const;
  NewPrompt with_attachments(NewPrompt prompt, const Declaration& engine, bool keep) const;
  void take_upload(const Json& body, PromptFile file);
  bool is_stored() const { return file_ && !file_->origin.is_null(); }
  void take_recipe(const Json& recipe, std::string name);
  Source measure(const ReadLimits& limits) const;
  void check_size(const Source& source, const ReadLimits& limits) const;
  Reading read_all(const Declaration& engine, std::uint32_t seed, const PromptSink& sink) const;
  Reading read_recipe(const Recipe& recipe, const Declaration& engine, std::uint32_t seed,
                      const PromptSink& sink) const;

  ReadOptions options_;
  Variations variations_;
  std::optional<std::int64_t> sample_;
  std::int64_t limit_ = INT64_MAX;
  std::string name_ = "prompts";
  Json source_;
  Json list_;
  std::optional<PromptFile> file_;
  std::optional<Recipe> recipe_;
  std::optional<EarlierResults> earlier_;
  std::shared_ptr<Attachments> attachments_;
};

}  // namespace promptherd
