#include "worker/engine/vision/orientation.hpp"

#include <algorithm>
#include <optional>

namespace promptherd {
namespace {

// Exif is a TIFF file, whose first directory has entries of 12 bytes: tag, type, count and value.
std::optional<std::size_t> exif_orientation(std::string_view tiff) {
  constexpr std::size_t orientation_tag = 0x0112;
  constexpr std::size_t long_type = 4;
  if (tiff.starts_with("Exif")) tiff.remove_prefix(std::min<std::size_t>(6, tiff.size()));
  const bool big_endian = tiff.starts_with("MM");
  if (!big_endian && !tiff.starts_with("II")) return std::nullopt;
  const auto number = [&](std::size_t place, std::size_t bytes) {
    std::size_t value = 0;
    for (std::size_t i = 0; i < bytes && place + bytes <= tiff.size(); ++i)
      value = value * 256 + static_cast<unsigned char>(tiff[place + (big_endian ? i : bytes - 1 - i)]);
    return value;
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) == orientation_tag) return number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
  }
  return std::nullopt;
}

std::size_t xmp_orientation(std::string_view xmp) {
  for (const std::string_view start : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const std::size_t place = xmp.find(start);
    if (place != std::string_view::npos && place + start.size() < xmp.size()) return xmp[place + start.size()] - '0';
  }
  return 1;
}

}  // namespace

Picture upright(Picture picture, std::string_view exif, std::string_view xmp) {
  const std::size_t orientation = exif_orientation(exif).value_or(xmp_orientation(xmp));
  if (orientation < 2 || orientation > 8) return picture;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Picture result =
      black_picture(transposed ? picture.height : picture.width, transposed ? picture.width : picture.height);
  for (std::int64_t y = 0; y < picture.height; ++y) {
    const std::int64_t row = from_bottom ? picture.height - 1 - y : y;
    for (std::int64_t x = 0; x < picture.width; ++x) {
      const std::int64_t column = from_right ? picture.width - 1 - x : x;
      const std::int64_t place = transposed ? column * result.width + row : row * result.width + column;
      std::copy_n(&picture.rgb[(y * picture.width + x) * 3], 3, &result.rgb[place * 3]);
    }
  }
  return result;
}

}  // namespace promptherd
