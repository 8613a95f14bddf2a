// From a request's files to the tiles that the encoder takes.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <vector>

#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/text/prompt_picture.hpp"
#include "worker/engine/vision/vision_model.hpp"

namespace promptherd {

// Names a tile without keeping it in memory, since a thousand prompts may run at once and each needs its tiles only
// while it is read. One that has to be read again later gets them from the file.
struct Pixels {
  std::filesystem::path file;
  std::weak_ptr<const TiledPicture> picture;
  std::size_t tile = 0;
};

// A request that is ready for a Prompter.
struct DecodedRequest {
  Request request;
  std::vector<std::shared_ptr<const TiledPicture>> pictures;  // Its Pixels are at hand as long as these last.
  std::size_t bytes = 0;
};

// Decodes and cuts the request's attachments. Without `messages`, they come before the prompt's text. Refuses a file
// that is no picture or has no place among the messages. Any thread may call it.
DecodedRequest decode_pictures(Request request, const VisionModel& model);

// Delivers tiles one after another, and decodes a picture that is no longer at hand once for all of its tiles.
class TileReader {
 public:
  explicit TileReader(const VisionModel& model) : model_(model) {}

  // Valid until the next call.
  const Picture& operator()(const Pixels& pixels);

 private:
  const VisionModel& model_;
  std::filesystem::path file_;
  std::shared_ptr<const TiledPicture> picture_;
};

}  // namespace promptherd
