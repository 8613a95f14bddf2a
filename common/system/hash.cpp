#include "common/system/hash.hpp"

#include <stdexcept>
#include <vector>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "common/base/files.hpp"

namespace promptherd {
namespace {

void check(int status) {
  if (status != 1) throw std::runtime_error("OpenSSL could not hash or draw random bytes");
}

std::string hex(const std::vector<unsigned char>& bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace

Hasher::Hasher(Algorithm algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(EVP_DigestInit_ex(context_.get(), algorithm == Algorithm::sha256 ? EVP_sha256() : EVP_sha1(), nullptr));
}

void Hasher::update(std::string_view bytes) { check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size())); }

std::string Hasher::finish() {
  std::vector<unsigned char> digest(EVP_MAX_MD_SIZE);
  unsigned int size = 0;
  check(EVP_DigestFinal_ex(context_.get(), digest.data(), &size));
  digest.resize(size);
  return hex(digest);
}

std::string sha256(std::string_view bytes) {
  Hasher hasher;
  hasher.update(bytes);
  return hasher.finish();
}

std::string sha256_of_file(const std::filesystem::path& path) {
  File file(path, O_RDONLY);
  Hasher hasher;
  for (std::string piece; !(piece = file.read()).empty();) hasher.update(piece);
  return hasher.finish();
}

bool is_hex(std::string_view text, std::size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  check(RAND_bytes(random.data(), static_cast<int>(bytes)));
  return hex(random);
}

bool same_secret(std::string_view a, std::string_view b) {
  const std::string digest = sha256(a);
  return CRYPTO_memcmp(digest.data(), sha256(b).data(), digest.size()) == 0;
}

std::string hmac(std::string_view key, std::string_view message) {
  std::vector<unsigned char> digest(32);
  check(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
             reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data(),
             nullptr) != nullptr);
  return hex(digest);
}

}  // namespace promptherd
