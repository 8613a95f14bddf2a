// Each family of vision models has a file that fills in a VisionModel. All refuse a setting that we lack, by name.
#pragma once

#include <cstdint>
#include <string>

#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/vision/vision_model.hpp"

namespace promptherd {

struct VisionFiles {
  Settings config;
  Settings processor;
  Settings image_processor;
  const Tokenizer* tokenizer;
};

VisionModel read_idefics3_vision(const VisionFiles& files);
VisionModel read_gemma3_vision(const VisionFiles& files);

SiglipShape read_siglip(const Settings& vision_config, std::int64_t usual_width, std::int64_t usual_heads,
                        std::int64_t usual_patch_side);

Filter read_filter(const Settings& image_processor, Filter usual);

// Refuses a value under `key` that is not the one which config.json implies.
void expect_implied(const Settings& settings, const std::string& key, std::int64_t usual, std::int64_t implied);

// Refuses a tokenizer that lacks it.
TokenId picture_token(const Tokenizer& tokenizer, const std::string& spelling);

// A tile's run of placeholders.
std::string repeated(const std::string& placeholder, std::int64_t count);

}  // namespace promptherd
