#include "worker/engine/vision/pixels.hpp"

#include <set>

#include <zlib.h>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/json_text.hpp"
#include "worker/engine/vision/picture_file.hpp"

namespace promptherd {
namespace {

std::uint64_t digest_of(const Picture& tile) {
  const std::uint64_t first = crc32_z(0, tile.rgb.data(), tile.rgb.size());
  return first << 32U | adler32_z(1, tile.rgb.data(), tile.rgb.size());
}

Json message_with_pictures(const Request& request) {
  Json parts = Json::array();
  for (const fs::path& file : request.attachments) parts.push_back({{"type", "image"}, {"path", file.native()}});
  if (!request.prompt.empty()) parts.push_back({{"type", "text"}, {"text", request.prompt}});
  return {{"role", "user"}, {"content", std::move(parts)}};
}

// Takes the paths out of the parts, so that no template can print them.
std::vector<fs::path> take_paths(Json& messages) {
  std::vector<fs::path> files;
  for (Json& message : messages) {
    if (!message["content"].is_array()) continue;
    for (Json& part : message["content"]) {
      if (text_or_empty(part, "type") != "image") continue;
      files.emplace_back(text_or_empty(part, "path"));
      part.erase("path");
    }
  }
  return files;
}

}  // namespace

DecodedRequest decode_pictures(Request request, const VisionModel& model) {
  if (request.messages.is_null()) request.messages = Json::array({message_with_pictures(request)});
  const std::vector<fs::path> files = take_paths(request.messages);
  if (std::set(files.begin(), files.end()) != std::set(request.attachments.begin(), request.attachments.end()))
    refuse("the pictures among the 'messages' are not the same files as the 'attachments'. Name each in both.");

  DecodedRequest decoded;
  ShownPictures shown{.mark = model.mark, .placeholder = model.placeholder};
  for (const fs::path& file : files) {
    const auto picture = std::make_shared<const TiledPicture>(model.cut(read_picture(file)));
    decoded.pictures.push_back(picture);
    shown.texts.push_back(picture->text);
    for (std::size_t tile = 0; tile < picture->tiles.size(); ++tile) {
      const auto pixels = std::make_shared<const Pixels>(Pixels{file, picture, tile});
      shown.tiles.push_back(
          {.count = model.tile_tokens(), .digest = digest_of(picture->tiles[tile]), .pixels = pixels});
      decoded.bytes += picture->tiles[tile].rgb.size();
    }
    if (const std::int64_t tokens = std::ssize(shown.tiles) * model.tile_tokens(); tokens >= model.context_length) {
      refuse(
          "the prompt is too long: {} of its {} pictures take {} tokens, and the model's context holds {}. Give it "
          "fewer.",
          shown.texts.size(), files.size(), tokens, model.context_length);
    }
  }
  request.pictures = std::make_shared<const ShownPictures>(std::move(shown));
  decoded.request = std::move(request);
  return decoded;
}

const Picture& TileReader::operator()(const Pixels& pixels) {
  if (auto at_hand = pixels.picture.lock()) {
    picture_ = std::move(at_hand);
  } else if (pixels.file != file_) {
    picture_ = std::make_shared<const TiledPicture>(model_.cut(read_picture(pixels.file)));
  }
  file_ = pixels.file;
  return picture_->tiles.at(pixels.tile);
}

}  // namespace promptherd
