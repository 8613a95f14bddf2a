#include "server/intake/pictures.hpp"

#include <algorithm>

#include <png.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t max_picture_side = 8192;

const std::uint8_t* data_of(std::string_view bytes) { return reinterpret_cast<const std::uint8_t*>(bytes.data()); }

Pixels decode_png(std::string_view bytes) {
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

Pixels decode_jpeg(std::string_view bytes) {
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

Pixels decode_webp(std::string_view bytes) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data_of(bytes), bytes.size(), &width, &height) == 0) refuse("it is a damaged WebP");
  Pixels pixels(width, height);
  if (WebPDecodeBGRAInto(data_of(bytes), bytes.size(), pixels.bgra(), pixels.argb.size() * 4, pixels.stride()) ==
      nullptr)
    refuse("it is a damaged or animated WebP");
  return pixels;
}

}  // namespace

Pixels::Pixels(std::int64_t columns, std::int64_t rows)
    : width(static_cast<int>(columns)), height(static_cast<int>(rows)) {
  if (std::min(columns, rows) < 1 || std::max(columns, rows) > max_picture_side)
    refuse("it has {} x {} pixels, and the limit is {} a side", columns, rows, max_picture_side);
  argb.resize(static_cast<std::size_t>(columns * rows));
}

std::string_view picture_ending(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\x89PNG")) return ".png";
  if (bytes.starts_with("\xff\xd8")) return ".jpg";
  if (bytes.size() < 16) return "";
  if (bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP") return ".webp";
  if (bytes.starts_with("GIF8")) return ".gif";
  if (bytes.starts_with("BM") && bytes.substr(6, 4) == "\0\0\0\0"sv) return ".bmp";
  return bytes.starts_with("II*\0"sv) || bytes.starts_with("MM\0*"sv) ? ".tif" : "";
}

Pixels decode_picture(std::string_view bytes) {
  const std::string_view ending = picture_ending(bytes);
  if (ending == ".png") return decode_png(bytes);
  if (ending == ".jpg") return decode_jpeg(bytes);
  if (ending == ".webp") return decode_webp(bytes);
  refuse("it is no PNG, JPEG or WebP");
}

}  // namespace promptherd
