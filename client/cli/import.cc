// fpd import.
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"
#include "client/csv/headers.h"
#include "client/csv/reader.h"

namespace fpd::cli {
namespace {

struct ImportArguments {
  std::string environment;
  std::vector<std::string> files;
  std::vector<std::string> columns;
  std::string name;
  std::string encoding;
  std::string decimal;
  std::string date_order;
  std::string time_unit;
  bool resample = false;
  bool preview = false;
};

absl::StatusOr<csv::ReadOptions> ParseReadOptions(const ImportArguments& arguments) {
  csv::ReadOptions options{.encoding = arguments.encoding};
  for (const std::string& assignment : arguments.columns) {
    const std::size_t separator_index = assignment.find('=', 1);
    if (separator_index == std::string::npos) {
      return MakeInvalidArgumentError("--column {}: write it as SIGNAL=HEADER_OR_NUMBER",
                                      assignment);
    }
    if (!options.columns
             .emplace(assignment.substr(0, separator_index), assignment.substr(separator_index + 1))
             .second) {
      return MakeInvalidArgumentError("--column: '{}' is given twice",
                                      assignment.substr(0, separator_index));
    }
  }
  if (const std::string& mark = arguments.decimal; !mark.empty()) {
    if (mark != "point" && mark != "comma") {
      return MakeInvalidArgumentError("--decimal: must be point or comma, not '{}'", mark);
    }
    options.decimal_mark = mark == "point" ? '.' : ',';
  }
  if (const std::string& order = arguments.date_order; !order.empty()) {
    if (order != "dmy" && order != "mdy") {
      return MakeInvalidArgumentError("--date-order: must be dmy or mdy, not '{}'", order);
    }
    options.date_order = order == "dmy" ? csv::DateOrder::kDayFirst : csv::DateOrder::kMonthFirst;
  }
  if (!arguments.time_unit.empty()) {
    options.time_unit = csv::ParseTimeUnit(arguments.time_unit);
    if (!options.time_unit) {
      return MakeInvalidArgumentError("--time-unit: must be ns, us, ms, s, min, h or d, not '{}'",
                                      arguments.time_unit);
    }
  }
  return options;
}

// A file name may have bytes, or a length, that a source name does not allow.
std::string DeriveSourceName(const std::string& path) {
  constexpr std::size_t kMaxNameBytes = 100;
  if (path == "-") return "stdin";
  std::string name = EscapeControlCharacters(std::filesystem::path(path).filename().string());
  name.resize(std::min(name.size(), kMaxNameBytes));
  while (!csv::IsUtf8(name)) name.pop_back();
  return name;
}

// The results of parsing a log, which only the client has.
struct UploadedLog {
  csv::Layout layout;
  std::vector<std::string> notes;
};

class LogUploader {
 public:
  LogUploader(const Client& client, const ImportArguments& arguments)
      : client_(client),
        context_(client.CreateContext(arguments.environment)),
        stream_(client.CreateStub<v1::HistoryService::Stub>().Import(context_.get(), &response_)) {
    request_.set_environment(arguments.environment);
    request_.set_preview(arguments.preview);
    request_.set_resample(arguments.resample);
  }

  // False once the server has rejected the import; Finish then returns the error.
  bool is_open() const { return is_open_; }

  absl::StatusOr<UploadedLog> SendLog(const std::string& path, const std::string& name,
                                      const v1::Environment& environment,
                                      const csv::ReadOptions& options) {
    std::ifstream file;
    if (path != "-") file.open(path, std::ios::binary);
    if (!file) return MakeNotFoundError("{}", std::strerror(errno));
    FPD_ASSIGN_OR_RETURN(csv::Reader reader,
                         csv::Reader::Open(path == "-" ? std::cin : file, environment, options));
    std::error_code size_error;
    const auto size = static_cast<double>(std::filesystem::file_size(path, size_error));
    ProgressIndicator progress("importing " + name);
    request_.set_name(name);
    while (is_open_) {
      FPD_ASSIGN_OR_RETURN(const bool has_more_rows, reader.ReadBatch(*request_.mutable_rows()));
      is_open_ = stream_->Write(request_);
      request_.set_next_log(!has_more_rows);
      if (!has_more_rows) break;
      progress.Update(static_cast<double>(reader.bytes_read()), size_error ? 0 : size);
    }
    return UploadedLog{reader.layout(), reader.GetNotes(request_.resample())};
  }

  // Without `commit`, the server stores nothing.
  absl::StatusOr<v1::ImportResponse> Finish(bool commit) {
    request_.Clear();
    request_.set_last(commit);
    stream_->WriteLast(request_, {});
    FPD_RETURN_IF_ERROR(client_.ConvertStatus(stream_->Finish()));
    return response_;
  }

 private:
  const Client& client_;
  v1::ImportRequest request_;
  v1::ImportResponse response_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientWriter<v1::ImportRequest>> stream_;
  bool is_open_ = true;
};

void PrintColumns(const v1::Environment& environment, const csv::Layout& layout) {
  Table table;
  const std::vector<std::string> signals = csv::GetSignalNames(environment);
  for (std::size_t i = 0; i < signals.size(); ++i) {
    table.AddRow({"  " + signals[i], layout.DescribeColumn(layout.signals[i])});
  }
  for (const auto& [label, column] : {std::pair("time", layout.time),
                                      {"date", layout.date},
                                      {"episode", layout.episode},
                                      {"step", layout.step}}) {
    if (column) table.AddRow({fmt::format("  ({})", label), layout.DescribeColumn(*column)});
  }
  for (const size_t column : layout.quality) {
    table.AddRow({"  (quality)", layout.DescribeColumn(column)});
  }
  table.Print();
}

void PrintImportSummary(const v1::ImportResponse& log, bool preview) {
  if (log.duplicate()) {
    PrintLine(fmt::format("nothing added: the same rows are already stored as {}", log.source()));
    return;
  }
  PrintLine(fmt::format("{} {} of {} rows as {}, in {} episode{}",
                        preview ? "would store" : "stored", log.rows_stored(), log.rows_read(),
                        log.source(), log.episodes(), log.episodes() == 1 ? "" : "s"));
  Table causes;
  for (const auto& [cause, count] : {std::pair("gaps", log.gaps()),
                                     {"rows truncated or missing a value", log.missing()},
                                     {"rows out of range", log.out_of_range()},
                                     {"rows excluded as outliers", log.wild()}}) {
    if (count > 0) causes.AddRow({fmt::format("  {}", cause), std::to_string(count)});
  }
  causes.Print();
}

absl::Status PrintImportResult(const CommandContext& context, const v1::Environment& environment,
                               const std::vector<UploadedLog>& uploaded_logs, bool preview,
                               v1::ImportResponse response) {
  for (int i = 0; i < std::ssize(uploaded_logs); ++i) {
    v1::ImportResponse& log = i < response.logs_size() ? *response.mutable_logs(i) : response;
    for (const std::string& note : uploaded_logs[i].notes) log.add_warnings(note);
    if (context.json) continue;
    PrintImportSummary(log, preview);
    if (preview) PrintColumns(environment, uploaded_logs[i].layout);
    FPD_RETURN_IF_ERROR(FlushOutput());
    for (const std::string& warning : log.warnings()) {
      PrintDiagnostic(log.source() + ": " + warning);
    }
  }
  if (context.json) PrintJson(response);
  return absl::OkStatus();
}

absl::Status ImportLogs(const CommandContext& context, const ImportArguments& arguments) {
  FPD_ASSIGN_OR_RETURN(const csv::ReadOptions options, ParseReadOptions(arguments));
  FPD_ASSIGN_OR_RETURN(const auto stored, FetchEnvironment(context.client, arguments.environment));
  LogUploader uploader(context.client, arguments);
  std::vector<UploadedLog> uploaded_logs;
  for (const std::string& path : arguments.files) {
    if (!uploader.is_open()) break;
    const std::string name = arguments.name.empty() ? DeriveSourceName(path) : arguments.name;
    absl::StatusOr<UploadedLog> log = uploader.SendLog(path, name, stored.environment(), options);
    if (!log.ok()) {
      uploader.Finish(false).IgnoreError();
      return MakeInvalidArgumentError("{}: {}", path == "-" ? "standard input" : path,
                                      GetErrorMessage(log.status()));
    }
    uploaded_logs.push_back(*std::move(log));
  }
  absl::StatusOr<v1::ImportResponse> response = uploader.Finish(true);
  if (!response.ok()) {
    // An automatically selected column may be the cause.
    for (std::size_t i = 0; i < uploaded_logs.size(); ++i) {
      for (const std::string& note : uploaded_logs[i].notes) {
        PrintDiagnostic(arguments.files[i] + ": " + note);
      }
    }
    return response.status();
  }
  return PrintImportResult(context, stored.environment(), uploaded_logs, arguments.preview,
                           *std::move(response));
}

}  // namespace

void AddImportCommand(Command root) {
  auto arguments = std::make_shared<ImportArguments>();
  root.AddSubcommand(
          "import", "Add logs to an environment's history, atomically",
          "fpd import oven monday.csv tuesday.csv\n"
          "fpd import oven run.log --column temperature=3 --column 'heater=PWM (%)' --preview\n"
          "zcat run.csv.gz | fpd import oven - --name run\n"
          "fpd history delete oven run    # undoes an import")
      .AddArgument("ENVIRONMENT", &arguments->environment, "The environment's name")
      .AddArgument("FILE", &arguments->files,
                   "Rows of a state and the action applied after it; - is standard input")
      .AddOption("--column SIGNAL=HEADER_OR_NUMBER", &arguments->columns,
                 "The column of a signal, or of time, episode, step or quality: a header, a number "
                 "from 1, or none")
      .AddOption("--name NAME", &arguments->name, "The name of the import. Default: the file name")
      .AddOption("--preview", &arguments->preview, "Show what would be stored, and store nothing")
      .AddOption("--resample", &arguments->resample, "Downsample a faster log to the sample time")
      .AddOption("--time-unit UNIT", &arguments->time_unit, "ns, us, ms, s, min, h or d")
      .AddOption("--date-order ORDER", &arguments->date_order, "dmy or mdy, for 01/02/2024")
      .AddOption("--decimal MARK", &arguments->decimal, "point or comma, for 1,234")
      .AddOption("--encoding NAME", &arguments->encoding, "Such as UTF-16 or CP1252, if not UTF-8")
      .SetAction(
          [arguments](const CommandContext& context) { return ImportLogs(context, *arguments); });
}

}  // namespace fpd::cli
