#include "server/app/settings.h"

#include <absl/cleanup/cleanup.h>
#include <netdb.h>
#include <netinet/in.h>

#include "server/common/auth/address.h"

namespace fpd::app {
namespace {

constexpr int kMaxStepThreads = 1024;

bool IsLoopback(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const in_addr_t host_order_address =
        ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr);
    return host_order_address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
}

// A host name is loopback only if all its addresses are.
absl::StatusOr<bool> IsLoopback(std::string_view flag, std::string_view text) {
  FPD_ASSIGN_OR_RETURN(const auto address, auth::ParseAddress(flag, text));
  addrinfo* resolved = nullptr;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  if (const int error = getaddrinfo(address.host.c_str(), nullptr, &hints, &resolved)) {
    return MakeInvalidArgumentError("{} {}: {}", flag, text, gai_strerror(error));
  }
  const absl::Cleanup cleanup = [resolved] { freeaddrinfo(resolved); };
  for (const addrinfo* entry = resolved; entry != nullptr; entry = entry->ai_next) {
    if (!IsLoopback(*entry->ai_addr)) return false;
  }
  return true;
}

absl::Status CheckExposure(const Settings& settings, std::string_view flag, std::string_view text) {
  FPD_ASSIGN_OR_RETURN(const bool is_loopback, IsLoopback(flag, text));
  const bool is_encrypted = settings.tls.is_enabled();
  const bool is_authenticated =
      !settings.authorizer.token_file.empty() || !settings.tls.client_ca.empty();
  if (is_loopback || (is_encrypted && is_authenticated)) return absl::OkStatus();

  const char* missing_protection = is_encrypted       ? "authentication"
                                   : is_authenticated ? "encryption"
                                                      : "encryption or authentication";
  if (settings.allow_insecure) {
    runtime::LogWarning(fmt::format("serving beyond loopback without {}", missing_protection),
                        {{"address", text}});
    return absl::OkStatus();
  }
  return MakeFailedPreconditionError(
      "{} {} is beyond loopback, and the server has no {}. Run `fpd-server init DIR`, then serve "
      "with --secrets DIR (FPD_SECRETS). If the network itself is trusted, pass "
      "--insecure (FPD_INSECURE=true).",
      flag, text, missing_protection);
}

}  // namespace

void Settings::UseSecretsDirectory(const std::filesystem::path& directory) {
  if (tls.certificate.empty()) tls.certificate = directory / "tls.crt";
  if (tls.key.empty()) tls.key = directory / "tls.key";
  if (authorizer.token_file.empty()) authorizer.token_file = directory / "tokens";
}

absl::Status Settings::Validate() const {
  if (step_thread_count < 0 || step_thread_count > kMaxStepThreads) {
    return MakeInvalidArgumentError("--threads: must be from 1 to {}, or 0 for the default, got {}",
                                    kMaxStepThreads, step_thread_count);
  }
  if (tls.certificate.empty() != tls.key.empty()) {
    return MakeInvalidArgumentError("--tls-cert and --tls-key go together");
  }
  if (!tls.client_ca.empty() && !tls.is_enabled()) {
    return MakeInvalidArgumentError("--tls-client-ca needs --tls-cert and --tls-key");
  }
  FPD_RETURN_IF_ERROR(CheckExposure(*this, "--listen", grpc_address));
  return http_address.empty() ? absl::OkStatus() : CheckExposure(*this, "--http", http_address);
}

}  // namespace fpd::app
