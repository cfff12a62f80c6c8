#include "server/common/auth/tls.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>

#include "server/common/auth/files.h"

namespace fpd::auth {
namespace {

template <auto Free>
struct Deleter {
  void operator()(auto* object) const { Free(object); }
};
using Buffer = std::unique_ptr<BIO, Deleter<BIO_free>>;
using Certificate = std::unique_ptr<X509, Deleter<X509_free>>;
using Key = std::unique_ptr<EVP_PKEY, Deleter<EVP_PKEY_free>>;

Buffer CreateMemoryBuffer(const std::string& text) {
  return Buffer(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::string GetBufferText(const Buffer& buffer) {
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(buffer.get(), &data);
  return {data, size};
}

absl::StatusOr<Certificate> ParseCertificate(const std::string& pem,
                                             const std::filesystem::path& path) {
  Certificate certificate(
      PEM_read_bio_X509(CreateMemoryBuffer(pem).get(), nullptr, nullptr, nullptr));
  if (!certificate) return MakeInvalidArgumentError("{} holds no PEM certificate", path.string());
  return certificate;
}

// Returns the subjectAltName entry for `host`.
absl::StatusOr<std::string> FormatAlternativeName(const std::string& host) {
  if (ASN1_OCTET_STRING* address = a2i_IPADDRESS(host.c_str())) {
    ASN1_OCTET_STRING_free(address);
    return "IP:" + host;
  }
  const auto is_valid_character = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '*';
  };
  if (host.empty() || !std::ranges::all_of(host, is_valid_character)) {
    return MakeInvalidArgumentError(
        "host: '{}' is neither a DNS name nor an IP address; give it without a port", host);
  }
  return "DNS:" + host;
}

bool AddExtension(X509* certificate, int extension, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  const std::unique_ptr<X509_EXTENSION, Deleter<X509_EXTENSION_free>> encoded(
      X509V3_EXT_conf_nid(nullptr, &context, extension, value.c_str()));
  return encoded && X509_add_ext(certificate, encoded.get(), -1) == 1;
}

// The serial number is also in the common name, so that a client can trust several such
// certificates.
bool SetSerialNumberAndName(X509* certificate) {
  const std::unique_ptr<BIGNUM, Deleter<BN_free>> serial(BN_new());
  if (!serial || BN_rand(serial.get(), 63, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) != 1) return false;
  const std::string text = fmt::format("fpd-server {:x}", BN_get_word(serial.get()));
  X509_NAME* name = X509_get_subject_name(certificate);
  return BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) &&
         X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(text.c_str()), -1, -1,
                                    0) &&
         X509_set_issuer_name(certificate, name);
}

bool SignCertificate(X509* certificate, EVP_PKEY* key, const std::string& names,
                     int validity_days) {
  // notBefore is one day in the past, to tolerate client clock skew.
  return X509_set_version(certificate, X509_VERSION_3) && SetSerialNumberAndName(certificate) &&
         X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) &&
         X509_time_adj_ex(X509_getm_notAfter(certificate), validity_days, 0, nullptr) &&
         X509_set_pubkey(certificate, key) &&
         AddExtension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
         AddExtension(certificate, NID_ext_key_usage, "serverAuth") &&
         AddExtension(certificate, NID_subject_key_identifier, "hash") &&
         AddExtension(certificate, NID_subject_alt_name, names) &&
         X509_sign(certificate, key, EVP_sha256()) > 0;
}

}  // namespace

absl::StatusOr<TlsCredentials> ReadTlsCredentials(const TlsFiles& files) {
  TlsCredentials tls;
  FPD_ASSIGN_OR_RETURN(tls.certificate, ReadFile(files.certificate));
  FPD_ASSIGN_OR_RETURN(const auto certificate,
                       ParseCertificate(tls.certificate, files.certificate));
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0) {
    return MakeFailedPreconditionError("the certificate {} has expired",
                                       files.certificate.string());
  }

  FPD_ASSIGN_OR_RETURN(tls.key, ReadFile(files.key));
  std::string no_passphrase;  // Prevents OpenSSL from prompting on the terminal.
  const Key key(PEM_read_bio_PrivateKey(CreateMemoryBuffer(tls.key).get(), nullptr, nullptr,
                                        no_passphrase.data()));
  if (!key) {
    return MakeInvalidArgumentError("{} holds no PEM key without a passphrase", files.key.string());
  }
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return MakeInvalidArgumentError("{} is not the key of {}", files.key.string(),
                                    files.certificate.string());
  }

  if (!files.client_ca.empty()) {
    FPD_ASSIGN_OR_RETURN(tls.client_ca, ReadFile(files.client_ca));
    FPD_RETURN_IF_ERROR(ParseCertificate(tls.client_ca, files.client_ca).status());
  }
  return tls;
}

absl::Status CreateSelfSignedCertificate(const TlsFiles& files,
                                         const std::vector<std::string>& hosts, int validity_days) {
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    FPD_ASSIGN_OR_RETURN(std::string name, FormatAlternativeName(host));
    names.push_back(std::move(name));
  }
  const Key key(EVP_EC_gen("P-256"));
  const Certificate certificate(X509_new());
  const Buffer key_pem(BIO_new(BIO_s_mem()));
  const Buffer certificate_pem(BIO_new(BIO_s_mem()));
  const bool succeeded =
      key && certificate &&
      SignCertificate(certificate.get(), key.get(), fmt::format("{}", fmt::join(names, ",")),
                      validity_days) &&
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) &&
      PEM_write_bio_X509(certificate_pem.get(), certificate.get());
  if (!succeeded) return absl::InternalError("OpenSSL failed to generate a certificate");
  FPD_RETURN_IF_ERROR(ReplaceFile(files.key, GetBufferText(key_pem), kPrivateMode));
  return ReplaceFile(files.certificate, GetBufferText(certificate_pem), kPublicMode);
}

}  // namespace fpd::auth
