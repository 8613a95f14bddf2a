#include "server/dashboard/thumbnail.hpp"

#include <algorithm>
#include <cstdint>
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
    rgba.resize(static_cast<std::size_t>(columns * rows * 4));
  }

  int stride() const { return width * 4; }

  int width;
  int height;
  std::vector<std::uint8_t> rgba;
};

const std::uint8_t* data_of(const std::string& bytes) { return reinterpret_cast<const std::uint8_t*>(bytes.data()); }

Pixels decode_png(const std::string& bytes) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const ScopeExit release([&] { png_image_free(&image); });
  const auto check = [&](int succeeded) {
    if (succeeded == 0) refuse("it is a damaged PNG ({})", static_cast<const char*>(image.message));
  };
  check(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // As browsers take them.
  Pixels pixels(image.width, image.height);
  check(png_image_finish_read(&image, nullptr, pixels.rgba.data(), pixels.stride(), nullptr));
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
  check(tjDecompress2(decoder, data_of(bytes), bytes.size(), pixels.rgba.data(), width, pixels.stride(), height,
                      TJPF_RGBA, TJFLAG_LIMITSCANS));
  return pixels;
}

Pixels decode_webp(const std::string& bytes) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data_of(bytes), bytes.size(), &width, &height) == 0) refuse("it is a damaged WebP");
  Pixels pixels(width, height);
  if (WebPDecodeRGBAInto(data_of(bytes), bytes.size(), pixels.rgba.data(), pixels.rgba.size(), pixels.stride()) ==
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

std::string shrink_and_encode(const Pixels& pixels) {
  const int longest = std::max({pixels.width, pixels.height, thumbnail_side});
  const auto shrunk = [&](int side) { return std::max(side * thumbnail_side / longest, 1); };
  WebPConfig config;
  WebPPicture picture;
  WebPMemoryWriter output;
  if (WebPConfigPreset(&config, WEBP_PRESET_PICTURE, 80) == 0 || WebPPictureInit(&picture) == 0)
    throw std::runtime_error("libwebp is not the version that the server was built with");
  WebPMemoryWriterInit(&output);
  const ScopeExit release([&] {
    WebPPictureFree(&picture);
    WebPMemoryWriterClear(&output);
  });
  config.method = 1;  // Quick, at the price of a tenth more bytes.
  picture.use_argb = 1;
  picture.width = pixels.width;
  picture.height = pixels.height;
  picture.writer = WebPMemoryWrite;
  picture.custom_ptr = &output;
  if (WebPPictureImportRGBA(&picture, pixels.rgba.data(), pixels.stride()) == 0 ||
      WebPPictureRescale(&picture, shrunk(pixels.width), shrunk(pixels.height)) == 0 ||
      WebPEncode(&config, &picture) == 0)
    throw std::runtime_error("libwebp ran out of memory");
  return {reinterpret_cast<const char*>(output.mem), output.size};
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
