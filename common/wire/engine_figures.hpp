#pragma once

#include <array>

#include "common/base/text.hpp"

namespace promptherd::wire {

// Whether our own engines and runners put that key into a result's `meta`.
inline bool is_engine_figure(std::string_view key) {
  static constexpr std::array<std::string_view, 13> figures = {"prompt_tokens",
                                                               "completion_tokens",
                                                               "finish_reason",
                                                               "dtype",
                                                               "device",
                                                               "width",
                                                               "height",
                                                               "steps",
                                                               "guidance",
                                                               "sampler",
                                                               "tiled",
                                                               "dropped_tokens",
                                                               "dropped_negative_tokens"};
  return is_listed(key, figures);
}

}  // namespace promptherd::wire
