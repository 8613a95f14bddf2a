#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace promptherd {

// A digest of bytes that arrive in pieces.
class Hasher {
 public:
  // SHA-1 is here because Git, and so the Hub, names small files by it.
  enum class Algorithm { sha256, sha1 };

  explicit Hasher(Algorithm algorithm = Algorithm::sha256);
  void update(std::string_view bytes);

  // In lower-case hexadecimal. Call it once.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);
std::string sha256_of_file(const std::filesystem::path& path);

// HMAC-SHA256, in lower-case hexadecimal.
std::string hmac(std::string_view key, std::string_view message);

// Whether the text is exactly `length` lower-case hexadecimal digits, and so is safe in a path.
bool is_hex(std::string_view text, std::size_t length);

// Twice `bytes` hexadecimal digits from the system's secure generator.
std::string random_hex(std::size_t bytes);

// Takes the same time wherever the two differ.
bool same_secret(std::string_view a, std::string_view b);

}  // namespace promptherd
