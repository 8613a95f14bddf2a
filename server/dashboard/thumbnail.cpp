#include "server/dashboard/thumbnail.hpp"

#include <algorithm>
#include <cstdint>
#include <new>
#include <semaphore>
#include <stdexcept>
#include <vector>

#include <png.h>
#include <turbojpeg.h>
#include <webp/decode.h>
#include <webp/encode.h>

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

constexpr int thumbnail_side = 384;
constexpr std::int64_t max_side = 8192;
constexpr std::uintmax_t max_file_bytes = std::uintmax_t{256} << 20U;

// The decoders refuse with the end of a sentence about the file.
struct Pixels {
  // A file of a few bytes may claim any size, so this is checked before anything is decoded.
  Pixels(std::int64_t columns, std::int64_t rows) : width(static_cast<int>(columns)), height(static_cast<int>(rows)) {
    if (std::min(columns, rows) < 1 || std::max(columns, rows) > max_side)
      refuse("it has {} x {} pixels, and the limit is {} a side", columns, rows, max_side);
    argb.resize(static_cast<std::size_t>(columns * rows));
  }

  std::uint8_t* bgra() { return reinterpret_cast<std::uint8_t*>(argb.data()); }  // On a little-endian machine.
  int stride() const { return width * 4; }

  int width;
  int height;
  std::vector<std::uint32_t> argb;
};

const std::uint8_t* data_of(const std::string& bytes) { return reinterpret_cast<const std::uint8_t*>(bytes.data()); }

Pixels decode_png(const std::string& bytes) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const ScopeExit release([&] { png_image_free(&image); });
  const auto check = [&](int succeeded) {
    if (succeeded == 0) refuse("it is a damaged PNG ({})", static_cast<const char*>(image.message));
  };
  check(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  image.format = PNG_FORMAT_BGRA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // As browsers take them.
  Pixels pixels(image.width, image.height);
  check(png_image_finish_read(&image, nullptr, pixels.bgra(), pixels.stride(), nullptr));
  return pixels;
}

Pixels decode_jpeg(const std::string& bytes) {
  tjhandle decoder = tjInitDecompress();
  const ScopeExit release([&] { tjDestroy(decoder); });
  const auto check = [&](int status) {
    if (status != 0) refuse("it is a damaged JPEG ({})", tjGetErrorStr2(decoder));
  };
  int width = 0;
  int height = 0;
  int unused = 0;
  check(tjDecompressHeader3(decoder, data_of(bytes), bytes.size(), &width, &height, &unused, &unused));
  Pixels pixels(width, height);
  check(tjDecompress2(decoder, data_of(bytes), bytes.size(), pixels.bgra(), width, pixels.stride(), height, TJPF_BGRA,
                      TJFLAG_LIMITSCANS));
  return pixels;
}

Pixels decode_webp(const std::string& bytes) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data_of(bytes), bytes.size(), &width, &height) == 0) refuse("it is a damaged WebP");
  Pixels pixels(width, height);
  if (WebPDecodeBGRAInto(data_of(bytes), bytes.size(), pixels.bgra(), pixels.argb.size() * 4, pixels.stride()) ==
      nullptr)
    refuse("it is a damaged or animated WebP");
  return pixels;
}

Pixels decode(const fs::path& file) {
  std::error_code missing;
  if (fs::file_size(file, missing) > max_file_bytes && !missing)
    refuse("it is larger than {}", format_bytes(max_file_bytes));
  const std::string bytes = read_file(file);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("\xff\xd8")) return decode_jpeg(bytes);
  if (bytes.starts_with("RIFF")) return decode_webp(bytes);
  refuse("it is no PNG, JPEG or WebP");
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
