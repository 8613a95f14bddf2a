#include "server/models/system_certificates.hpp"

#include <curl/curl.h>
#include <unistd.h>

namespace promptherd {

std::string substitute_ca_file() {
  const char* own = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (own == nullptr || access(own, R_OK) == 0) return {};
  // Debian's, Red Hat's, SUSE's, and that of most others.
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return {};
}

}  // namespace promptherd
