#include "server/intake/files/byte_stream.hpp"

#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

constexpr std::size_t stream_piece_bytes = std::size_t{64} << 10U;

// pzstd starts its files with a frame that is to be skipped.
bool starts_as_zstd(std::string_view bytes) {
  return bytes.starts_with("\x28\xB5\x2F\xFD") || bytes.starts_with("\x50\x2A\x4D\x18");
}

}  // namespace

void check_expansion(std::int64_t packed_bytes, std::int64_t unpacked_bytes) {
  constexpr std::int64_t harmless_bytes = std::int64_t{64} << 20U;
  constexpr std::int64_t max_ratio = 100;
  if (unpacked_bytes > harmless_bytes && unpacked_bytes / max_ratio > packed_bytes) {
    refuse(
        "it unpacks to more than {} times its size, as a decompression bomb does. If it is sound, pass it "
        "unpacked, or as CSV.",
        max_ratio);
  }
}

// zlib and not libarchive, which does not verify the checksum of gzip.
ByteStream::ByteStream(const fs::path& path)
    : path_(path), file_(gzopen(path.c_str(), "rbe"), gzclose), zstd_(nullptr, ZSTD_freeDCtx) {
  if (!file_) fail_on_file("open", path);
  unread_ = read_piece();
  if (!starts_as_zstd(unread_)) return;
  zstd_.reset(ZSTD_createDCtx());
  if (!zstd_) throw std::bad_alloc();
}

std::string ByteStream::read() {
  std::string piece = zstd_ ? unpack_zstd() : std::exchange(unread_, {});
  if (piece.empty() && !zstd_) piece = read_piece();
  size_ += std::ssize(piece);
  check_expansion(gzoffset(file_.get()), size_);
  return piece;
}

// Like zlib, it gives a full piece unless the data ends.
std::string ByteStream::unpack_zstd() {
  std::string piece(stream_piece_bytes, '\0');
  ZSTD_outBuffer out{piece.data(), piece.size(), 0};
  while (out.pos < out.size) {
    if (position_ == unread_.size()) {
      unread_ = read_piece();
      position_ = 0;
    }
    if (unread_.empty() && !is_in_frame_) break;
    ZSTD_inBuffer in{unread_.data(), unread_.size(), position_};
    const std::size_t before = out.pos;
    const std::size_t status = ZSTD_decompressStream(zstd_.get(), &out, &in);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
      refuse("it needs more than 128 MiB of memory to unpack. Pipe it through 'zstd -dc --long=31', and pass -.");
    if (ZSTD_isError(status) != 0) refuse("its zstd data is damaged. Copy the file again.");
    position_ = in.pos;
    is_in_frame_ = status != 0;
    if (unread_.empty() && is_in_frame_ && out.pos == before)
      refuse("its zstd data is cut short. Copy the file again.");
  }
  piece.resize(out.pos);
  return piece;
}

// zlib passes on what is not gzip as it is.
std::string ByteStream::read_piece() {
  std::string piece(stream_piece_bytes, '\0');
  const int count = gzread(file_.get(), piece.data(), static_cast<unsigned>(piece.size()));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) fail_on_file("read", path_);
  if (status != Z_OK)
    refuse("its gzip data is {}. Copy the file again.", status == Z_BUF_ERROR ? "cut short" : "damaged");
  piece.resize(static_cast<std::size_t>(count));
  return piece;
}

}  // namespace promptherd
