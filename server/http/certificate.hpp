#pragma once

#include <string>

#include "common/base/files.hpp"

namespace promptherd::http {

// The server's own key and certificate. No authority signs it: workers know it by its fingerprint.
struct Certificate {
  // Reads `file`, after making it if there is none.
  static Certificate kept_in(const fs::path& file);

  std::string pem;          // The private key, then the certificate.
  std::string fingerprint;  // The SHA-256 of the certificate.
};

}  // namespace promptherd::http
