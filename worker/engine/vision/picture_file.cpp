#include "worker/engine/vision/picture_file.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>

#include <fmt/ranges.h>
#include <png.h>
#ifdef PROMPTHERD_JPEG
#include <jpeglib.h>
// It needs the one above.
#include <jerror.h>
#endif
#ifdef PROMPTHERD_WEBP
#include <webp/decode.h>
#endif

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/scope_exit.hpp"
#include "common/base/text.hpp"
#include "worker/engine/vision/orientation.hpp"

namespace promptherd {
namespace {

// A file of a few bytes may claim any size.
Picture room_for(std::int64_t width, std::int64_t height) {
  constexpr std::int64_t most_pixels = std::int64_t{8192} * 8192;
  constexpr std::int64_t longest_side = 65535;
  if (std::max(width, height) > longest_side || width * height > most_pixels) {
    refuse("it has {} x {} pixels, and the limits are {} in all and {} a side. Make it smaller.", width, height,
           most_pixels, longest_side);
  }
  return black_picture(width, height);
}

[[noreturn]] void refuse_damaged(std::string_view format, std::string_view cause) {
  refuse("it is a damaged {} ({}). Replace it.", format, cause);
}

std::string_view as_text(const void* bytes, std::size_t size) { return {static_cast<const char*>(bytes), size}; }

void feed_png(png_structp reader, png_bytep out, std::size_t size) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(reader));
  if (size > rest.size()) png_error(reader, "it ends early");
  std::copy_n(rest.begin(), size, out);
  rest.remove_prefix(size);
}

std::string_view xmp_of_png(png_structp reader, png_infop info) {
  png_textp texts = nullptr;
  const int count = png_get_text(reader, info, &texts, nullptr);
  for (const png_text& text : std::span(texts, count)) {
    if (std::string_view(text.key) == "XML:com.adobe.xmp") return text.text;
  }
  return {};
}

// Exif may follow the pixels. Damage there is no reason to refuse them.
bool read_end_of_png(png_structp reader, png_infop info) try {
  png_read_end(reader, info);
  return true;
} catch (const Error&) {
  return false;
}

// libpng's simple interface would apply the file's gamma.
Picture read_png(std::string_view bytes) {
  png_structp reader = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, png_const_charp cause) { refuse_damaged("PNG", cause); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(reader);
  const ScopeExit release([&] { png_destroy_read_struct(&reader, &info, nullptr); });
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(reader, &bytes, feed_png);
  png_read_info(reader, info);
  Picture picture = room_for(png_get_image_width(reader, info), png_get_image_height(reader, info));
  png_set_expand(reader);
  png_set_strip_16(reader);
  png_set_strip_alpha(reader);
  png_set_gray_to_rgb(reader);
  std::vector<png_bytep> rows(picture.height);
  for (std::int64_t y = 0; y < picture.height; ++y) rows[y] = &picture.rgb[y * picture.width * 3];
  png_read_image(reader, rows.data());
  read_end_of_png(reader, info);
  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(reader, info, &exif_size, &exif);
  return upright(std::move(picture), as_text(exif, exif_size), xmp_of_png(reader, info));
}

#ifdef PROMPTHERD_JPEG
[[noreturn]] void refuse_jpeg(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> cause{};
  state->err->format_message(state, cause.data());
  refuse_damaged("JPEG", cause.data());
}

// libjpeg only warns of a file that is cut short, and fills it with grey.
void heed_jpeg_warning(j_common_ptr state, int /*level*/) {
  if (state->err->msg_code == JWRN_JPEG_EOF) refuse_jpeg(state);
}

// Each scan of a few bytes costs a pass over all the pixels.
void limit_jpeg_scans(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > 500) refuse_damaged("JPEG", "over 500 scans");
}

std::string jpeg_marker(const jpeg_decompress_struct& state, std::string_view start) {
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    if (const auto text = as_text(marker->data, marker->data_length); text.starts_with(start)) return std::string(text);
  }
  return {};
}

// As Adobe writes them, the four numbers of a pixel say how much light each ink leaves.
void inks_to_rgb(std::span<const JSAMPLE> inks, std::uint8_t* rgb) {
  for (std::size_t pixel = 0; pixel < inks.size(); pixel += 4) {
    for (std::size_t ink = 0; ink < 3; ++ink)
      *rgb++ = static_cast<std::uint8_t>((inks[pixel + ink] * inks[pixel + 3] + 127) / 255);
  }
}

Picture read_jpeg(std::string_view bytes) {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_jpeg_scans};
  jpeg_decompress_struct state{};
  state.err = jpeg_std_error(&errors);
  errors.error_exit = refuse_jpeg;
  errors.emit_message = heed_jpeg_warning;
  jpeg_create_decompress(&state);
  const ScopeExit release([&] { jpeg_destroy_decompress(&state); });
  state.progress = &progress;
  jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&state, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&state, TRUE);
  Picture picture = room_for(state.image_width, state.image_height);
  std::vector<JSAMPLE> inks(state.num_components == 4 ? picture.width * 4 : 0);
  state.out_color_space = inks.empty() ? JCS_RGB : JCS_CMYK;
  jpeg_start_decompress(&state);
  for (std::int64_t y = 0; y < picture.height; ++y) {
    std::uint8_t* rgb = &picture.rgb[y * picture.width * 3];
    JSAMPROW row = inks.empty() ? rgb : inks.data();
    jpeg_read_scanlines(&state, &row, 1);
    inks_to_rgb(inks, rgb);
  }
  return upright(std::move(picture), jpeg_marker(state, "Exif"), jpeg_marker(state, "http://ns.adobe.com/xap/1.0/"));
}
#endif

#ifdef PROMPTHERD_WEBP
// After 12 bytes come chunks: a name, a size in little-endian, and a body that is padded to an even size.
std::string_view webp_chunk(std::string_view bytes, std::string_view name) {
  for (std::size_t place = 12; place + 8 <= bytes.size();) {
    std::size_t size = 0;
    for (std::size_t i = 8; i-- > 4;) size = size * 256 + static_cast<unsigned char>(bytes[place + i]);
    if (bytes.substr(place, 4) == name) return bytes.substr(place + 8, size);
    place += 8 + size + size % 2;
  }
  return {};
}

Picture read_webp(std::string_view bytes) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(data, bytes.size(), &features) != VP8_STATUS_OK) refuse_damaged("WebP", "in its header");
  if (features.has_animation != 0) refuse("it is an animation. Save one frame of it.");
  Picture picture = room_for(features.width, features.height);
  if (WebPDecodeRGBInto(data, bytes.size(), picture.rgb.data(), picture.rgb.size(), features.width * 3) == nullptr)
    refuse_damaged("WebP", "in its pixels");
  return upright(std::move(picture), webp_chunk(bytes, "EXIF"), webp_chunk(bytes, "XMP "));
}
#endif

struct PictureFormat {
  std::string_view name;
  std::size_t offset;
  std::string_view signature;
  Picture (*read)(std::string_view bytes);
};

constexpr std::array picture_formats = {
    PictureFormat{"PNG", 0, "\x89PNG", read_png},
#ifdef PROMPTHERD_JPEG
    PictureFormat{"JPEG", 0, "\xff\xd8", read_jpeg},
#endif
#ifdef PROMPTHERD_WEBP
    PictureFormat{"WebP", 8, "WEBP", read_webp},
#endif
};

}  // namespace

std::vector<std::string> picture_types() {
  std::vector<std::string> types;
  types.reserve(picture_formats.size());
  for (const PictureFormat& format : picture_formats) types.push_back("image/" + lower_case(format.name));
  return types;
}

Picture read_picture(const fs::path& file) try {
  const std::string bytes = read_file(file);
  std::vector<std::string_view> names;
  for (const PictureFormat& format : picture_formats) {
    if (bytes.size() > format.offset && std::string_view(bytes).substr(format.offset).starts_with(format.signature))
      return format.read(bytes);
    names.push_back(format.name);
  }
  refuse("it is in none of the formats that this engine reads: {}. Convert it.", fmt::join(names, ", "));
} catch (const Error& error) {
  error.rethrow(fmt::format("the picture {} cannot be used: ", shorten(file.filename().string(), 200)));
}

}  // namespace promptherd
