#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>

#include "server/app/admin_commands.h"

namespace fpd::app {
namespace {

namespace fs = std::filesystem;

std::string GetHostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return gethostname(name.data(), HOST_NAME_MAX) == 0 && name[0] != 0 ? name.data() : "localhost";
}

}  // namespace

absl::Status InitializeCredentials(const fs::path& directory, std::vector<std::string> hosts,
                                   int validity_days) {
  Settings settings;
  settings.UseSecretsDirectory(directory);
  std::error_code error;
  if (fs::create_directories(directory, error)) {
    fs::permissions(directory, fs::perms::owner_all, error);
  }
  if (error) {
    return MakeFailedPreconditionError("cannot create {}: {}", directory.string(), error.message());
  }
  for (const fs::path& file : {settings.tls.certificate, settings.tls.key}) {
    if (fs::exists(file, error)) {
      return MakeFailedPreconditionError(
          "{} exists. For a new certificate, first remove tls.crt and tls.key.", file.string());
    }
  }

  hosts.insert(hosts.end(), {GetHostName(), "localhost", "127.0.0.1", "::1"});
  FPD_RETURN_IF_ERROR(auth::CreateSelfSignedCertificate(settings.tls, hosts, validity_days));
  fmt::print(stderr, "Created a certificate for {}, valid for {} days.\n", fmt::join(hosts, ", "),
             validity_days);
  fmt::print(stderr, "Serve with --secrets {}. Give clients a copy of {} as FPD_CA.\n",
             directory.string(), settings.tls.certificate.string());
  if (fs::exists(settings.authorizer.token_file, error)) {
    fmt::print(stderr, "The token file is unchanged.\n");
    return absl::OkStatus();
  }
  return PrintNewToken(settings.authorizer.token_file, {"admin", auth::Role::kAdmin});
}

absl::Status PrintNewToken(const fs::path& file, const auth::Grant& grant) {
  FPD_ASSIGN_OR_RETURN(const std::string token, auth::AddToken(file, grant));
  fmt::print(stderr, "The token '{}', for FPD_TOKEN. It cannot be shown again.\n", grant.name);
  fmt::print("{}\n", token);
  if (std::fflush(stdout) == 0) return absl::OkStatus();
  return MakeUnavailableError("cannot print the token; revoke '{}' and add it again", grant.name);
}

absl::Status PrintTokens(const fs::path& file) {
  FPD_ASSIGN_OR_RETURN(const auto grants, auth::ListTokens(file));
  size_t width = std::string_view("NAME").size();
  for (const auth::Grant& grant : grants) width = std::max(width, grant.name.size());
  fmt::print("{:{}}  {:7}  {}\n", "NAME", width, "ROLE", "ENVIRONMENTS");
  for (const auth::Grant& grant : grants) {
    fmt::print("{:{}}  {:7}  {}\n", grant.name, width, auth::GetRoleName(grant.role),
               fmt::join(grant.scope.patterns, ","));
  }
  return absl::OkStatus();
}

}  // namespace fpd::app
