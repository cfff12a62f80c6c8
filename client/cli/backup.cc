// fpd backup and fpd restore.
#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"
#include "proto/text/write.h"

namespace fpd::cli {
namespace {

struct BackupArguments {
  std::string file;
  std::string environment;
};

absl::Status MakeFileError(const std::string& path) {
  return MakeUnavailableError("{}: {}", path, std::strerror(errno));
}

// Returns the number of bytes written.
absl::StatusOr<std::size_t> DownloadBackup(const Client& client, const BackupArguments& arguments,
                                           std::FILE* file) {
  v1::BackupRequest request;
  request.set_environment(arguments.environment);
  const auto call_context = client.CreateContext(arguments.environment);
  const auto stream =
      client.CreateStub<v1::HistoryService::Stub>().Backup(call_context.get(), request);
  ProgressIndicator progress("backing up");
  std::size_t byte_count = 0;
  for (v1::BackupResponse response; stream->Read(&response);) {
    const std::string& chunk = response.part();
    if (std::fwrite(chunk.data(), 1, chunk.size(), file) < chunk.size() || std::fflush(file) != 0) {
      return MakeFileError(arguments.file);
    }
    // Starts writeback incrementally: one large sync would delay the commits of a server on this
    // disk.
    sync_file_range(fileno(file), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
    byte_count += chunk.size();
    progress.Update(static_cast<double>(byte_count));
  }
  FPD_RETURN_IF_ERROR(client.ConvertStatus(stream->Finish()));
  return byte_count;
}

bool SyncParentDirectory(const std::string& path) {
  const std::string parent = std::filesystem::path(path).parent_path() / ".";
  const int directory_fd = open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (directory_fd < 0) return false;
  const absl::Cleanup close_directory = [&] { close(directory_fd); };
  return fsync(directory_fd) == 0;
}

// The file is renamed into place once it is complete and synced, so a failure keeps an earlier
// backup.
absl::Status SaveBackup(const CommandContext& context, const BackupArguments& arguments) {
  if (arguments.file == "-") return DownloadBackup(context.client, arguments, stdout).status();
  std::error_code ignored;
  if (const auto status = std::filesystem::status(arguments.file, ignored);
      std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
    return MakeInvalidArgumentError("{}: is not a file; name one, or - for standard output",
                                    arguments.file);
  }
  std::string temporary_path = arguments.file + ".partial-XXXXXX";
  std::FILE* const file = fdopen(mkstemp(temporary_path.data()), "wb");
  if (file == nullptr) return MakeFileError(arguments.file);
  const absl::Cleanup remove_temporary_file = [&] {
    std::fclose(file);
    std::remove(temporary_path.c_str());
  };
  FPD_ASSIGN_OR_RETURN(const std::size_t byte_count,
                       DownloadBackup(context.client, arguments, file));
  if (fsync(fileno(file)) != 0 ||
      std::rename(temporary_path.c_str(), arguments.file.c_str()) != 0 ||
      !SyncParentDirectory(arguments.file)) {
    return MakeFileError(arguments.file);
  }
  if (context.json) {
    fmt::print("{{\"file\":{},\"bytes\":{}}}\n", text::FormatJsonString(arguments.file),
               byte_count);
  } else {
    PrintLine(fmt::format("wrote {} bytes to {}", byte_count, arguments.file));
  }
  return absl::OkStatus();
}

absl::Status RestoreBackup(const CommandContext& context, const BackupArguments& arguments) {
  constexpr std::streamsize kChunkBytes = 256 << 10;
  std::ifstream file;
  if (arguments.file != "-") file.open(arguments.file, std::ios::binary);
  if (!file) return MakeFileError(arguments.file);
  std::istream& input = arguments.file == "-" ? std::cin : file;

  v1::RestoreResponse response;
  const auto call_context = context.client.CreateContext(arguments.environment);
  const auto stream =
      context.client.CreateStub<v1::HistoryService::Stub>().Restore(call_context.get(), &response);
  v1::RestoreRequest request;
  request.set_environment(arguments.environment);
  std::string& chunk = *request.mutable_part();
  do {
    chunk.resize(kChunkBytes);
    chunk.resize(input.read(chunk.data(), kChunkBytes).gcount());
    if (input.bad()) return MakeFileError(arguments.file);
  } while (stream->Write(request) && !input.eof());
  stream->WritesDone();
  FPD_RETURN_IF_ERROR(context.client.ConvertStatus(stream->Finish()));
  return PrintResult(context, response,
                     response.environments().empty()
                         ? "the backup has no environments"
                         : "restored " + JoinNames(response.environments()));
}

}  // namespace

void AddBackupCommands(Command root) {
  auto arguments = std::make_shared<BackupArguments>();
  root.AddSubcommand("backup",
                     "Save a consistent copy of the database, without stopping the server",
                     "fpd backup plant.db\nfpd backup oven.db --environment oven")
      .AddArgument("FILE", &arguments->file, "The output path; - is standard output")
      .AddOption("--environment NAME", &arguments->environment, "Only this environment")
      .SetAction(
          [arguments](const CommandContext& context) { return SaveBackup(context, *arguments); });
  root.AddSubcommand("restore",
                     "Add a backup's environments, with their ideals, sessions and history",
                     "fpd restore plant.db\nfpd restore plant.db --environment oven")
      .AddArgument("FILE", &arguments->file, "A backup; - is standard input")
      .AddOption("--environment NAME", &arguments->environment, "Only this environment")
      .SetAction([arguments](const CommandContext& context) {
        return RestoreBackup(context, *arguments);
      });
}

}  // namespace fpd::cli
