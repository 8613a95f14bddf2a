// The parts of config.json that several families have in common.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/text/architecture.hpp"

namespace promptherd {

// Tables of these sizes are made before the weights can vouch for them, so they are limited.
std::int64_t small_size(const Settings& config, std::string_view key, std::optional<std::int64_t> fallback = {});

void expect_multiple(const Settings& config, std::string_view key, std::int64_t value, std::int64_t divisor);

std::string read_activation(const Settings& config, std::string_view key, const std::string& fallback);

// The sizes under Llama's names, with full attention in every layer and no rotary embedding yet.
Architecture read_sizes(const Settings& config);

// The same, with one rotary embedding that turns whole heads.
Architecture read_rotary_decoder(const Settings& config);

// The entries of a list that has one for each layer, each as the only value of its settings. None if it is absent.
std::vector<Settings> read_by_layer(const Settings& config, const std::string& key, const Architecture& shape);

// Gives `sliding_window` to the layers that `layer_types` marks, or without that list to those that `slides` picks.
void read_sliding_layers(const Settings& config, Architecture& shape, const std::function<bool(std::int64_t)>& slides);

// Gives `sliding_window`, if there is one, to every layer.
void read_common_window(const Settings& config, Architecture& shape);

}  // namespace promptherd
