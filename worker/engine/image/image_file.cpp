#include "worker/engine/image/image_file.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <png.h>
#include <zlib.h>
#ifdef PROMPTHERD_JPEG
#include <jpeglib.h>
#endif
#ifdef PROMPTHERD_WEBP
#include <webp/encode.h>
#endif

#include "common/base/error.hpp"

namespace promptherd {
namespace {

using namespace std::string_literals;

[[maybe_unused]] constexpr int lossy_quality = 95;

std::string big_endian(std::uint64_t number, int bytes) {
  std::string text;
  for (int i = bytes - 1; i >= 0; --i) text += static_cast<char>(number >> (8 * i));
  return text;
}

// tEXt is Latin-1, and the one that every reader knows. iTXt is UTF-8.
std::string png_text_chunk(const std::string& caption) {
  const bool ascii = std::ranges::all_of(caption, [](unsigned char c) { return c < 0x80; });
  const std::string body = (ascii ? "tEXtparameters\0"s : "iTXtparameters\0\0\0\0\0"s) + caption;
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return big_endian(body.size() - 4, 4) + body + big_endian(checksum, 4);
}

std::string encode_png(const Picture& picture, const std::string& caption) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.width),
                  .height = static_cast<png_uint_32>(picture.height),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, picture.rgb.data(), 0, nullptr) == 0) {
    fail(ErrorKind::unavailable, "libpng cannot encode the image: {}.", static_cast<const char*>(image.message));
  }
  file.resize(size);
  constexpr std::size_t signature_and_header = 33;
  return file.insert(signature_and_header, png_text_chunk(caption));
}

// A big-endian TIFF whose one directory points to an Exif directory, whose one entry is the comment in UTF-16.
[[maybe_unused]] std::string exif_with(const std::string& caption) {
  std::string comment = "UNICODE\0"s;
  for (const char16_t unit : std::filesystem::path(std::u8string(caption.begin(), caption.end())).u16string())
    comment += big_endian(unit, 2);
  const auto directory = [](int tag, int type, std::size_t count, int offset) {
    return big_endian(1, 2) + big_endian(tag, 2) + big_endian(type, 2) + big_endian(count, 4) + big_endian(offset, 4) +
           big_endian(0, 4);
  };
  constexpr int header_bytes = 8;
  constexpr int directory_bytes = 18;
  return "MM\0*"s + big_endian(header_bytes, 4) + directory(0x8769, 4, 1, header_bytes + directory_bytes) +
         directory(0x9286, 7, comment.size(), header_bytes + 2 * directory_bytes) + comment;
}

#ifdef PROMPTHERD_JPEG
// libjpeg would otherwise end the process.
[[noreturn]] void fail_in_jpeg(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  fail(ErrorKind::unavailable, "libjpeg cannot encode the image: {}.", message.data());
}

std::string encode_jpeg(const Picture& picture, const std::string& caption) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct state{};
  state.err = jpeg_std_error(&errors);
  errors.error_exit = fail_in_jpeg;
  jpeg_create_compress(&state);
  const std::unique_ptr<jpeg_compress_struct, decltype(&jpeg_destroy_compress)> open(&state, jpeg_destroy_compress);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&state, &bytes, &size);
  state.image_width = picture.width;
  state.image_height = picture.height;
  state.input_components = 3;
  state.in_color_space = JCS_RGB;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, lossy_quality, TRUE);
  jpeg_start_compress(&state, TRUE);
  const std::string exif = "Exif\0\0"s + exif_with(caption);
  jpeg_write_marker(&state, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(exif.data()), exif.size());
  for (std::int64_t y = 0; y < picture.height; ++y) {
    auto* row = const_cast<JSAMPLE*>(&picture.rgb[y * picture.width * 3]);
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  const std::unique_ptr<unsigned char, decltype(&std::free)> owned(bytes, std::free);
  return {reinterpret_cast<const char*>(bytes), size};
}
#endif

#ifdef PROMPTHERD_WEBP
std::string little_endian(std::uint64_t number, int bytes) {
  std::string text = big_endian(number, bytes);
  std::ranges::reverse(text);
  return text;
}

std::string riff_chunk(const std::string& name, const std::string& body) {
  return name + little_endian(body.size(), 4) + body + std::string(body.size() % 2, '\0');
}

// libwebp writes the simple container, which has no place for Exif. Its one chunk moves into an extended one.
std::string encode_webp(const Picture& picture, const std::string& caption) {
  const auto width = static_cast<int>(picture.width);
  const auto height = static_cast<int>(picture.height);
  std::uint8_t* bytes = nullptr;
  const std::size_t size = WebPEncodeRGB(picture.rgb.data(), width, height, width * 3, lossy_quality, &bytes);
  const std::unique_ptr<std::uint8_t, decltype(&WebPFree)> owned(bytes, WebPFree);
  if (size == 0)
    fail(ErrorKind::unavailable, "libwebp cannot encode an image of {}x{}. Use format=png.", width, height);
  constexpr std::size_t container_bytes = 12;
  constexpr int has_exif = 8;
  const std::string features = little_endian(has_exif, 4) + little_endian(width - 1, 3) + little_endian(height - 1, 3);
  const std::string image(reinterpret_cast<const char*>(bytes) + container_bytes, size - container_bytes);
  return riff_chunk("RIFF", "WEBP" + riff_chunk("VP8X", features) + image + riff_chunk("EXIF", exif_with(caption)));
}
#endif

using Encoder = std::string (*)(const Picture&, const std::string&);

Encoder encoder_of(const std::string& format) {
  if (format == "png") return encode_png;
#ifdef PROMPTHERD_JPEG
  if (format == "jpeg") return encode_jpeg;
#endif
#ifdef PROMPTHERD_WEBP
  if (format == "webp") return encode_webp;
#endif
  refuse(
      "this engine was built without lib{0}, so it cannot write format={0}. Use png, or install that library and build "
      "again.",
      format);
}

}  // namespace

void expect_format(const std::string& format) { encoder_of(format); }

std::string encode_picture(const Picture& picture, const std::string& format, const std::string& caption) {
  return encoder_of(format)(picture, caption);
}

}  // namespace promptherd
