#include "server/http/certificate.hpp"

#include <memory>

#include <openssl/pem.h>
#include <openssl/x509.h>

#include "common/base/error.hpp"
#include "common/wire/fingerprint.hpp"

namespace promptherd::http {
namespace {

template <class T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* object) { Free(object); })>;

std::string make_pem() {
  constexpr int lifetime_days = 100 * 365;
  const Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_EC_gen("P-256"));
  const Owned<X509, X509_free> certificate(X509_new());
  const Owned<BIO, BIO_free> text(BIO_new(BIO_s_mem()));
  X509* const x = certificate.get();
  X509_NAME* const name = X509_get_subject_name(x);
  const bool made = key && X509_set_version(x, X509_VERSION_3) && ASN1_INTEGER_set(X509_get_serialNumber(x), 1) &&
                    X509_time_adj_ex(X509_getm_notBefore(x), -1, 0, nullptr) &&
                    X509_time_adj_ex(X509_getm_notAfter(x), lifetime_days, 0, nullptr) &&
                    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                               reinterpret_cast<const unsigned char*>("promptherd"), -1, -1, 0) &&
                    X509_set_issuer_name(x, name) && X509_set_pubkey(x, key.get()) &&
                    X509_sign(x, key.get(), EVP_sha256()) &&
                    PEM_write_bio_PrivateKey(text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) &&
                    PEM_write_bio_X509(text.get(), x);
  if (!made) fail(ErrorKind::unavailable, "OpenSSL cannot make a certificate. Check $OPENSSL_CONF.");
  char* bytes = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(text.get(), &bytes));
  return {bytes, size};
}

}  // namespace

Certificate Certificate::kept_in(const fs::path& file) {
  if (!fs::exists(file)) write_file(file, make_pem());
  std::string pem = read_file(file);
  const Owned<BIO, BIO_free> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  const Owned<X509, X509_free> certificate(PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr));
  const auto fingerprint = wire::fingerprint_of(certificate.get());
  if (!fingerprint) refuse("{} holds no certificate. Remove it, and a new one is made.", file.string());
  return {std::move(pem), *fingerprint};
}

}  // namespace promptherd::http
