#pragma once

#include <array>
#include <optional>
#include <string>

#include <fmt/ranges.h>
#include <openssl/x509.h>

namespace promptherd::wire {

// What a ticket pins: the certificate's SHA-256, in hexadecimal. Empty if there is no certificate.
inline std::optional<std::string> fingerprint_of(const X509* certificate) {
  std::array<unsigned char, 32> digest{};
  if (certificate == nullptr || X509_digest(certificate, EVP_sha256(), digest.data(), nullptr) == 0) return {};
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace promptherd::wire
