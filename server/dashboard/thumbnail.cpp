#include "server/dashboard/thumbnail.hpp"

#include <algorithm>
#include <cstdint>
#include <new>
#include <semaphore>
#include <stdexcept>
#include <vector>

#include <turbojpeg.h>
#include <webp/encode.h>

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/base/text.hpp"
#include "server/intake/pictures.hpp"

namespace promptherd {
namespace {

constexpr int thumbnail_side = 384;
constexpr std::uintmax_t max_file_bytes = std::uintmax_t{256} << 20U;

Pixels decode(const fs::path& file) {
  std::error_code missing;
  if (fs::file_size(file, missing) > max_file_bytes && !missing)
    refuse("it is larger than {}", format_bytes(max_file_bytes));
  return decode_picture(read_file(file));
}

// libwebp has the scaler, but takes many times as long as libjpeg-turbo to encode.
std::string shrink_and_encode(Pixels pixels) {
  constexpr std::uint32_t behind_transparency = 0x808080;
  constexpr int quality = 85;
  const int longest = std::max({pixels.width, pixels.height, thumbnail_side});
  const auto shrunk = [&](int side) { return std::max(side * thumbnail_side / longest, 1); };
  WebPPicture picture{.use_argb = 1,
                      .width = pixels.width,
                      .height = pixels.height,
                      .argb = pixels.argb.data(),
                      .argb_stride = pixels.width};
  tjhandle encoder = tjInitCompress();
  unsigned char* jpeg = nullptr;
  unsigned long size = 0;
  const ScopeExit release([&] {
    WebPPictureFree(&picture);
    tjFree(jpeg);
    tjDestroy(encoder);
  });
  if (WebPPictureRescale(&picture, shrunk(pixels.width), shrunk(pixels.height)) == 0) throw std::bad_alloc();
  WebPBlendAlpha(&picture, behind_transparency);
  if (tjCompress2(encoder, reinterpret_cast<const unsigned char*>(picture.argb), picture.width, picture.argb_stride * 4,
                  picture.height, TJPF_BGRA, &jpeg, &size, TJSAMP_420, quality, 0) != 0)
    throw std::runtime_error(tjGetErrorStr2(encoder));
  return {reinterpret_cast<const char*>(jpeg), size};
}

}  // namespace

std::string make_thumbnail(const fs::path& file, const std::string& name) {
  static std::counting_semaphore<2> turns(2);
  turns.acquire();
  const ScopeExit leave([] { turns.release(); });
  try {
    return shrink_and_encode(decode(file));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    refuse("'{}' has no thumbnail: {}. Fetch the file itself.", shorten(name, 200), error.what());
  }
}

}  // namespace promptherd
