#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "server/common/auth/authorizer.h"
#include "server/common/auth/files.h"
#include "server/common/auth/tls.h"
#include "server/common/auth/tokens.h"

namespace fpd::auth {
namespace {

namespace fs = std::filesystem;
using enum absl::StatusCode;
using testing::HasSubstr;
using testing::Not;

class AuthTest : public testing::Test {
 protected:
  ~AuthTest() override { fs::remove_all(directory_); }

  std::string CreateToken(const Grant& grant) { return AddToken(token_file_, grant).value(); }
  void WritePlacementFile(std::string_view text) {
    ASSERT_TRUE(ReplaceFile(placement_file_, text, kPublicMode).ok());
  }
  void CreateAuthorizer(const AuthorizerOptions& options) {
    authorizer_ = Authorizer::Create(options).value();
  }
  absl::StatusCode GetAuthorizationCode(std::string_view method, std::string_view token,
                                        std::string_view environment) {
    return authorizer_->AuthorizeCall(method, token, environment).status().code();
  }

  std::string directory_template_ = testing::TempDir() + "fpd-auth-XXXXXX";
  const fs::path directory_ = mkdtemp(directory_template_.data());
  const fs::path token_file_ = directory_ / "tokens";
  const fs::path placement_file_ = directory_ / "map";
  std::unique_ptr<Authorizer> authorizer_;
};

TEST_F(AuthTest, WithoutTokenFileCallerIsAdminButUnknownMethodIsDenied) {
  CreateAuthorizer({});
  const Caller caller = authorizer_->AuthorizeCall("Backup", "", "").value();
  EXPECT_TRUE(caller.is_admin && caller.CanAccess("any") &&
              caller.AuthorizeEnvironmentChange("any").ok());
  EXPECT_EQ(GetAuthorizationCode("Reboot", "", ""), kPermissionDenied);
}

TEST_F(AuthTest, ScopeMatchesNamesAndPrefixes) {
  const std::string token = CreateToken({"lab", Role::kAdmin, {{"oven", "lab-*"}}});
  CreateAuthorizer({.token_file = token_file_});
  EXPECT_EQ(GetAuthorizationCode("Step", token, "oven"), kOk);
  EXPECT_EQ(GetAuthorizationCode("Step", "bearer " + token, "lab-7"), kOk);
  EXPECT_EQ(GetAuthorizationCode("Step", token, "oven2"), kPermissionDenied);
  EXPECT_EQ(GetAuthorizationCode("Step", token, "lab"), kPermissionDenied);
  EXPECT_EQ(GetAuthorizationCode("Step", token, "*"), kPermissionDenied);
  EXPECT_EQ(GetAuthorizationCode("ListEnvironments", token, ""), kOk);
  for (const char* method : {"Backup", "Restore", "Metrics"}) {
    EXPECT_EQ(GetAuthorizationCode(method, token, ""), kPermissionDenied) << method;
  }
}

TEST_F(AuthTest, TokenFileContainsNoUsableCredential) {
  const std::string token = CreateToken({"a", Role::kAdmin});
  CreateAuthorizer({.token_file = token_file_});
  EXPECT_THAT(ReadFile(token_file_).value(), Not(HasSubstr(token.substr(4))));
  for (const std::string& invalid_token :
       {HashToken(token), std::string("Bearer "), std::string()}) {
    EXPECT_EQ(GetAuthorizationCode("Step", invalid_token, "e"), kUnauthenticated);
  }
}

TEST_F(AuthTest, RevocationRejectsNewCallsImmediatelyAndStreamsAtReauthorization) {
  const std::string token = CreateToken({"a", Role::kOperate});
  const std::string other_token = CreateToken({"ab", Role::kOperate});
  CreateAuthorizer({.token_file = token_file_});
  Caller stream = authorizer_->AuthorizeCall("Step", token, "e").value();
  ASSERT_TRUE(authorizer_->ReauthorizeCaller(stream).ok());
  ASSERT_TRUE(RevokeToken(token_file_, "a").ok());
  stream.authorization.time -= Authorizer::kReauthorizationPeriod;
  EXPECT_EQ(authorizer_->ReauthorizeCaller(stream).code(), kUnauthenticated);
  EXPECT_EQ(authorizer_->ReauthorizeCaller(stream).code(), kUnauthenticated);
  EXPECT_EQ(GetAuthorizationCode("Step", token, "e"), kUnauthenticated);
  EXPECT_EQ(GetAuthorizationCode("Step", other_token, "e"), kOk);
  EXPECT_EQ(RevokeToken(token_file_, "a").code(), kNotFound);
}

TEST_F(AuthTest, FileChangeDetectedByOneCallAppliesToAllStreams) {
  const std::string token = CreateToken({"a", Role::kOperate});
  CreateAuthorizer({.token_file = token_file_});
  Caller stream = authorizer_->AuthorizeCall("Step", token, "e").value();
  stream.authorization.time += std::chrono::hours(1);
  ASSERT_TRUE(authorizer_->ReauthorizeCaller(stream).ok());
  stream.authorization.time += std::chrono::hours(1);
  ASSERT_TRUE(RevokeToken(token_file_, "a").ok());
  EXPECT_TRUE(authorizer_->ReauthorizeCaller(stream).ok());
  EXPECT_EQ(GetAuthorizationCode("GetSession", token, "e"), kUnauthenticated);
  EXPECT_EQ(authorizer_->ReauthorizeCaller(stream).code(), kUnauthenticated);
}

TEST_F(AuthTest, MissingTokenFileRejectsAllCallsUntilRestored) {
  const std::string token = CreateToken({"a", Role::kAdmin});
  CreateAuthorizer({.token_file = token_file_});
  fs::rename(token_file_, directory_ / "renamed");
  EXPECT_EQ(GetAuthorizationCode("Step", token, "e"), kUnavailable);
  EXPECT_EQ(GetAuthorizationCode("Step", "", "e"), kUnavailable);
  fs::rename(directory_ / "renamed", token_file_);
  EXPECT_EQ(GetAuthorizationCode("Step", token, "e"), kOk);
}

TEST_F(AuthTest, InvalidLineFailsStartupButIsIgnoredOnReload) {
  const std::string token = CreateToken({"a", Role::kAdmin});
  CreateAuthorizer({.token_file = token_file_});
  std::ofstream(token_file_, std::ios::app) << "b admin * " << token << "\r\n";
  EXPECT_EQ(GetAuthorizationCode("Step", token, "e"), kOk);
  const std::string message =
      GetErrorMessage(Authorizer::Create({.token_file = token_file_}).status());
  EXPECT_THAT(message, HasSubstr("line 3: hash"));
  EXPECT_THAT(message, Not(HasSubstr(token)));
}

TEST_F(AuthTest, RejectsInjectedFieldsAndDuplicateNames) {
  EXPECT_FALSE(AddToken(token_file_, {"a admin * 00\nb"}).ok());
  EXPECT_FALSE(AddToken(token_file_, {"a", Role::kRead, {{"x,*"}}}).ok());
  EXPECT_FALSE(AddToken(token_file_, {"a", Role::kRead, {{""}}}).ok());
  CreateToken({"a"});
  EXPECT_EQ(AddToken(token_file_, {"a"}).status().code(), kFailedPrecondition);
}

TEST_F(AuthTest, ConcurrentlyAddedTokensAreAllStored) {
  {
    std::vector<std::jthread> threads(8);
    for (size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([this, i] { CreateToken({std::to_string(i)}); });
    }
  }
  EXPECT_EQ(ListTokens(token_file_).value().size(), 8);
}

TEST_F(AuthTest, NewTokenFileIsPrivateAndExistingFileKeepsItsMode) {
  CreateToken({"a"});
  EXPECT_EQ(fs::status(token_file_).permissions(), kPrivateMode);
  fs::permissions(token_file_, fs::perms{0640});
  CreateToken({"b"});
  EXPECT_EQ(fs::status(token_file_).permissions(), fs::perms{0640});
}

TEST_F(AuthTest, ReplicaServesOnlyAssignedEnvironments) {
  WritePlacementFile("# comment\nlocal replica-a\r\nremote\treplica-b\n");
  CreateAuthorizer({.placement_file = placement_file_, .replica_name = "replica-a"});
  EXPECT_EQ(GetAuthorizationCode("OpenSession", "", "local"), kOk);
  EXPECT_EQ(GetAuthorizationCode("ReadSpec", "", ""), kOk);
  EXPECT_EQ(GetAuthorizationCode("DeleteEnvironment", "", "remote"), kOk);
  for (const char* method : {"OpenSession", "Apply", "Import", "Restore"}) {
    EXPECT_EQ(GetAuthorizationCode(method, "", "remote"), kFailedPrecondition) << method;
    EXPECT_EQ(GetAuthorizationCode(method, "", "unlisted"), kFailedPrecondition) << method;
  }
  EXPECT_EQ(GetAuthorizationCode("Step", "", "remote"), kUnavailable);
  EXPECT_EQ(GetAuthorizationCode("Restore", "", ""), kFailedPrecondition);

  WritePlacementFile("local moving\n");
  EXPECT_EQ(GetAuthorizationCode("Step", "", "local"), kUnavailable);
  EXPECT_EQ(GetAuthorizationCode("Backup", "", "local"), kOk);
  EXPECT_EQ(GetAuthorizationCode("Restore", "", "local"), kOk);
}

TEST_F(AuthTest, PlacementRequiresReplicaNameAndUniqueAssignments) {
  WritePlacementFile("a replica-a\na replica-b\n");
  EXPECT_THAT(GetErrorMessage(Authorizer::Create({.placement_file = placement_file_}).status()),
              HasSubstr("replica"));
  EXPECT_THAT(GetErrorMessage(Authorizer::Create(
                                  {.placement_file = placement_file_, .replica_name = "replica-a"})
                                  .status()),
              HasSubstr("line 2"));
}

TEST_F(AuthTest, CertificateErrorsNameTheFile) {
  const TlsFiles valid{directory_ / "valid.crt", directory_ / "valid.key"};
  const TlsFiles expired{directory_ / "expired.crt", directory_ / "expired.key"};
  ASSERT_TRUE(CreateSelfSignedCertificate(valid, {"localhost", "::1"}, 1).ok());
  ASSERT_TRUE(CreateSelfSignedCertificate(expired, {"localhost"}, -1).ok());
  EXPECT_TRUE(ReadTlsCredentials(valid).ok());
  EXPECT_EQ(fs::status(valid.key).permissions(), kPrivateMode);

  const auto get_error = [](const TlsFiles& files) {
    return GetErrorMessage(ReadTlsCredentials(files).status());
  };
  EXPECT_THAT(get_error(expired), HasSubstr("expired.crt has expired"));
  EXPECT_THAT(get_error({valid.certificate, expired.key}), HasSubstr("expired.key is not the key"));
  EXPECT_THAT(get_error({valid.key, valid.key}), HasSubstr("valid.key holds no PEM certificate"));
  EXPECT_THAT(get_error({valid.certificate, directory_ / "none"}), HasSubstr("none: No such file"));
  EXPECT_THAT(GetErrorMessage(CreateSelfSignedCertificate(valid, {"plant:50051"}, 1)),
              HasSubstr("without a port"));
}

}  // namespace
}  // namespace fpd::auth
