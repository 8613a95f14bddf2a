// Campaigns side by side. Each row has one prompt of each campaign that has it. Equal prompts pair up in order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/export/source.hpp"

namespace promptherd {

class Comparison {
 public:
  // It reads the first `most` prompts of each campaign, in short steps. That takes about 30 bytes for each, of which
  // it keeps 8. They are aligned by "id", "prompt" or "index"; by default by their ids if all campaigns have some, and
  // else by their text.
  Comparison(Store& store, std::vector<CampaignId> ids, std::string alignment = "", std::int64_t most = INT64_MAX);

  const std::string& alignment() const { return alignment_; }
  bool is_complete() const { return is_complete_; }  // No campaign has more prompts than were read.

  // [{name, values}], with a value for each campaign.
  Json differing_settings() const;

  // The rows that have each verdict. That is `different` if any two answers are. Else it is `only_b` if the first
  // campaign lacks the prompt, `only_a` if another does, and then `unfinished` or `same`.
  Json counts() const;

  // {verdict, results}. The rows are in the first campaign's order, followed by those that it lacks.
  Json row_at(std::size_t place) const;

  // The first place from `first` on that has the verdict, or any if that is empty. "unmatched" is only_a or only_b.
  std::optional<std::size_t> find(std::size_t first, std::string_view verdict) const;

 private:
  static constexpr std::int32_t absent = INT32_MAX;

  struct Row {
    std::uint32_t number = 0;  // Its place in indices_.
    std::uint8_t verdict = 0;
  };

  std::span<const std::int32_t> indices_of(const Row& row) const;

  Store* store_;
  std::vector<CampaignId> ids_;
  std::string alignment_;
  bool is_complete_ = true;
  std::vector<std::int32_t> indices_;  // For each row, one for each campaign.
  std::vector<Row> rows_;
  std::array<std::int64_t, 5> counts_{};
};

const std::vector<std::string>& comparison_verdicts();

}  // namespace promptherd
