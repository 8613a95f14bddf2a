#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/intake/variations.hpp"

namespace promptherd {

inline constexpr std::int64_t max_submitted_prompts = 20'000'000;

// The prompts that a request gives as a list, a file or a recipe, with all that it asks to be done to them.
class GivenPrompts {
 public:
  // Those of the request that it reads.
  static const std::vector<std::string>& keys();

  // Takes the list out of `body`.
  GivenPrompts(Json& body, const fs::path& uploads_folder);

  // Streams the sample that `seed` picks, multiplied and cut to the limit. A refusal, the sink's too, names the place.
  Reading read(EngineKind kind, std::uint32_t seed, const PromptSink& sink) const;

 private:
  void take_recipe(const Json& recipe, std::string name);
  void check_count(std::int64_t available) const;
  Reading read_all(EngineKind kind, const PromptSink& sink) const;
  Reading read_recipe(const Recipe& recipe, EngineKind kind, std::uint32_t seed, const PromptSink& sink) const;

  ReadOptions options_;
  Variations variations_;
  std::optional<std::int64_t> sample_;
  std::int64_t limit_ = INT64_MAX;
  std::string name_ = "prompts";
  Json list_;
  std::optional<PromptFile> file_;
  std::optional<Recipe> recipe_;
};

}  // namespace promptherd
