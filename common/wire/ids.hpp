// Outside the database, an id carries the initial of what it names: campaign c3, job j7, worker w9.
// That keeps our job ids apart from the scheduler's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/text.hpp"

namespace promptherd {

using CampaignId = std::int64_t;
using JobId = std::int64_t;
using WorkerId = std::int64_t;
using LeaseId = std::int64_t;

inline std::string campaign_label(CampaignId id) { return "c" + std::to_string(id); }
inline std::string job_label(JobId id) { return "j" + std::to_string(id); }
inline std::string worker_label(WorkerId id) { return "w" + std::to_string(id); }

inline std::optional<std::int64_t> parse_label(char initial, std::string_view label) {
  return label.starts_with(initial) ? parse_integer(label.substr(1)) : std::nullopt;
}

}  // namespace promptherd
