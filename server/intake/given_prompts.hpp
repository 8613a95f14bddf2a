#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "server/intake/variations.hpp"

namespace promptherd {

inline constexpr std::int64_t max_submitted_prompts = 20'000'000;
inline constexpr std::int64_t max_submitted_bytes = std::int64_t{64} << 30U;

// What bounds the work of reading prompts, besides the limits of a submission.
struct ReadLimits {
  // Runs after every few megabytes or thousand prompts, and throws if nobody wants them any more.
  std::function<void()> check_wanted = [] {};
  std::int64_t free_disk_bytes = INT64_MAX;
};

// The prompts that a request gives as a list, a file or a recipe, with all that it asks to be done to them.
class GivenPrompts {
 public:
  // `body` has passed check_fields. Takes the list out of it.
  GivenPrompts(Json& body, const fs::path& uploads_folder);

  // Streams the sample that `seed` picks, multiplied and cut to the limit. A refusal, the sink's too, names the place.
  // Too many or too large prompts are refused before they are made.
  Reading read(const Declaration& engine, std::uint32_t seed, const ReadLimits& limits, const PromptSink& sink) const;

  const Variations& variations() const { return variations_; }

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
  void take_recipe(const Json& recipe, std::string name);
  Source measure(const ReadLimits& limits) const;
  void check_size(const Source& source, const ReadLimits& limits) const;
  Reading read_all(const Declaration& engine, const PromptSink& sink) const;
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
};

}  // namespace promptherd
