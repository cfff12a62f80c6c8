#include "client/csv/reader.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <sstream>

#include "client/csv/writer.h"
#include "proto/support/status.h"

namespace fpd::csv {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

v1::Environment MakeEnvironment(const std::string& state = "level",
                                const std::string& action = "valve") {
  v1::Environment environment;
  environment.add_states(state);
  environment.add_actions(action);
  return environment;
}

absl::StatusOr<v1::Rows> ReadAllRows(const std::string& text, const ReadOptions& options = {},
                                     const v1::Environment& environment = MakeEnvironment()) {
  std::istringstream stream(text);
  FPD_ASSIGN_OR_RETURN(Reader reader, Reader::Open(stream, environment, options));
  v1::Rows all_rows;
  for (v1::Rows rows;; all_rows.MergeFrom(rows)) {
    FPD_ASSIGN_OR_RETURN(const bool has_rows, reader.ReadBatch(rows));
    if (!has_rows) return all_rows;
  }
}

// Returns the rows as "state action|state action|...", or the error message.
std::string FormatRows(const std::string& text, const ReadOptions& options = {}) {
  const absl::StatusOr<v1::Rows> rows = ReadAllRows(text, options);
  if (!rows.ok()) return GetErrorMessage(rows.status());
  std::string formatted;
  for (int i = 0; i < rows->states_size(); ++i) {
    formatted += fmt::format("{}{} {}", i > 0 ? "|" : "", rows->states(i), rows->actions(i));
  }
  return formatted;
}

// Returns the reader's notes, and expects that no row has a missing value.
std::string ReadNotes(const std::string& text, const ReadOptions& options = {}) {
  EXPECT_THAT(FormatRows(text, options), Not(HasSubstr("nan"))) << text;
  std::istringstream stream(text);
  absl::StatusOr<Reader> reader = Reader::Open(stream, MakeEnvironment(), options);
  EXPECT_TRUE(reader.ok()) << reader.status();
  if (!reader.ok()) return "";
  for (v1::Rows rows;;) {
    const absl::StatusOr<bool> has_rows = reader->ReadBatch(rows);
    EXPECT_TRUE(has_rows.ok()) << has_rows.status();
    if (!has_rows.value_or(false)) return absl::StrJoin(reader->GetNotes(), "\n");
  }
}

std::string RepeatText(const std::string& rows, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += rows;
  return text;
}

std::vector<double> ReadTimes(const std::string& header, const std::vector<std::string>& timestamps,
                              const ReadOptions& options = {}) {
  std::string text = header + ";level;valve\n";
  for (const std::string& timestamp : timestamps) text += timestamp + ";1;2\n";
  const absl::StatusOr<v1::Rows> rows = ReadAllRows(text, options);
  EXPECT_TRUE(rows.ok()) << rows.status();
  return rows.ok() ? std::vector(rows->times().begin(), rows->times().end())
                   : std::vector<double>();
}

constexpr const char* kExpectedRows = "1.5 10|-2.25 20|1234.5 30";

TEST(Reader, ReadsTheSameRowsInEveryDialect) {
  for (const char* text : {
           "level,valve\n1.5,10\n-2.25,20\n1234.5,30\n",
           "\xEF\xBB\xBFlevel,valve\r\n1.5,10\r\n-2.25,20\r\n1234.5,30",
           "level,valve\r1.5,10\r-2.25,20\r1234.5,30\r",
           "level;valve\n1,5;10\n-2,25;20\n1.234,5;30\n",
           "level;valve;\n1,5;10;\n\u22122,25;20;\n1\u00A0234,5;30;\n;;\n",
           "level\tvalve\n1,5\t10\n-2,25\t20\n1234,5\t30\n",
           "level|valve\n1.5|10\n-2.25|20\n1'234.5|30\n",
           "level valve\n1,5 10\n-2,25 20\n1234,5 30\n",
           "# level (m)  valve [%]\n  1.5e0 \t 10\n -2.25   20\n 1.2345D3  +030\n",
           "\" LEVEL \" , \"Valve (%)\"\n\"1.5\", \"10\"\n\"-2.25\", \"20\"\n\"1,234.5\", \"30\"\n",
           "level,valve\n\"1,5\",10\n\"-2,25\",20\n\"1234,5\",30\n",
           "sep=,\nTank 4, run 2\nTime,10:00:00\n\nlevel,valve\nm,%\n1.5,10\n-2.25,20\n1234.5,30",
           "level,valve\n\n1.5,10\n \n,\n# refilled\n-2.25,20\n\n1234.5,30\n\n",
           "note,valve,level\n\"a,\"\"b\"\"\n3,4\",10,1.5\n5\" pipe,20,-2.25\n=1;2;3,30,1234.5\n",
           "level,valve,note\n1.5,10\n-2.25,20,stuck, 3, times\n1234.5,30\n",
           "level\tvalve\tnote\n1.5\t10\trun 1\n-2.25\t20\trun 2\n1234.5\t30\trun 3\n",
           ",level,valve,T,step\n0,1.5,10,9,heat\n1,-2.25,20,8,heat\n2,1234.5,30,7,soak\n",
       }) {
    EXPECT_EQ(FormatRows(text), kExpectedRows) << text;
  }
}

// A log in a random dialect, with unused columns of arbitrary content.
class RandomLog {
 public:
  explicit RandomLog(int seed) : random_(seed) {
    std::vector<std::string> header = {"level", "valve"};
    for (size_t i = DrawIndex(4); i > 0; --i)
      header.push_back(DrawChoice({"note", "id", "spare 1", ""}));
    std::ranges::shuffle(header, random_);
    for (size_t i = DrawIndex(3); i > 0; --i) {
      text +=
          DrawChoice({"Tank 4, run 2", "Rate;500", "", "Gains\t1\t2", "Saved 2024-03-14 10:00"}) +
          line_ending_;
    }
    AddLine(header);
    for (size_t row = 3 + DrawIndex(8); row > 0; --row) {
      std::vector<std::string> cells(header.size());
      std::ranges::transform(header, cells.begin(),
                             [&](const auto& name) { return MakeCell(name); });
      AddLine(cells);
    }
  }

  std::string text;
  v1::Rows expected_rows;

 private:
  size_t DrawIndex(size_t count) { return random_() % count; }
  std::string DrawChoice(const std::vector<std::string>& choices) {
    return choices[DrawIndex(choices.size())];
  }

  std::string MakeCell(const std::string& name) {
    if (name != "level" && name != "valve") {
      return DrawChoice({"", "7", "1,5", "2.5", "a b", "1 2 3 4", "1;2;3", "4,5,6,7", "say \"hi\"",
                         "\"", "two\nlines", "#3", "#N/A", "x", "\xFF", "1\t2", "2024-01-02",
                         "on"});
    }
    const double value = (static_cast<double>(DrawIndex(4000)) - 2000) / 4;
    name == "level" ? expected_rows.add_states(value) : expected_rows.add_actions(value);
    std::string cell = fmt::format("{}", value);
    std::ranges::replace(cell, '.', mark_);
    return cell;
  }

  void AddLine(const std::vector<std::string>& cells) {
    for (const std::string& cell : cells) {
      if (&cell != cells.data()) text += separator_;
      const bool needs_quotes =
          cell.find_first_of(separator_.substr(0, 1) + "\"\n") != std::string::npos ||
          (separator_ == " " && (cell.empty() || cell == "1\t2"));
      text += needs_quotes ? '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"' : cell;
    }
    text += DrawIndex(9) == 0 ? line_ending_ + line_ending_ : line_ending_;
  }

  std::mt19937 random_;
  const std::string separator_ = DrawChoice({",", ", ", ";", "\t", " ", "|"});
  const std::string line_ending_ = DrawChoice({"\n", "\r\n"});
  const char mark_ = DrawChoice({".", ","})[0];
};

TEST(Reader, ReadsRandomDialects) {
  for (int seed = 0; seed < 3000; ++seed) {
    const RandomLog log(seed);
    const absl::StatusOr<v1::Rows> rows = ReadAllRows(log.text);
    ASSERT_TRUE(rows.ok() && rows->SerializeAsString() == log.expected_rows.SerializeAsString())
        << log.text << FormatRows(log.text);
  }
}

TEST(Reader, FindsColumnsByNumberOrByAnotherHeader) {
  const ReadOptions by_number{.columns = {{"level", "2"}, {"valve", "1"}}};
  for (const char* preamble : {"", "a,b\n", "Run 7\nRate,500\n", "Run 7\na,b\n\n"}) {
    EXPECT_EQ(FormatRows(preamble + std::string("10,1.5\n20,-2.25\n30,1234.5\n"), by_number),
              kExpectedRows);
  }
  EXPECT_EQ(FormatRows("valve,LT 1\n10,1.5\n", {.columns = {{"level", "lt_1"}}}), "1.5 10");
  EXPECT_EQ(FormatRows(std::string("\xFF\xFE"
                                   "1\0,\0"
                                   "2\0",
                                   8),
                       {by_number.columns, "UTF-16"}),
            "2 1");
  EXPECT_EQ(FormatRows("level,valve\n1,ON\n2,off\n"), "1 1|2 0");
  EXPECT_EQ(FormatRows("level;valve\n1,5;WAHR\n2;FALSCH\n"), "1.5 1|2 0");
}

TEST(Reader, ReturnsNanForMissingOrTruncatedValues) {
  for (const char* row : {"7", "7,8.9,1", "level,valve", "#7,8", "\"7", "Total,9"}) {
    EXPECT_THAT(FormatRows(fmt::format("level,valve\n1,2\n1,2\n{}\n\"3\",4\n3,4\n", row)),
                "1 2|1 2|nan nan|3 4|3 4")
        << row;
  }
  for (const char* cell : {"", "NaN", "n/a", "Bad", "-", "-1.#IND", "4.5e", "12.12.5"}) {
    EXPECT_THAT(FormatRows(fmt::format("valve,level\n2,1\n2,{}\n4,3\n", cell)), "1 2|nan 2|3 4")
        << cell;
  }
  EXPECT_EQ(FormatRows("n,level,valve\na,1,2\nmax,1,2\nb,1,2\nTotal,3,6\n\nMean,1,2\n"),
            "1 2|1 2|1 2|nan nan|nan nan");
  // If the last cell is missing, the number before it may be truncated.
  EXPECT_EQ(FormatRows("level,valve,spare\n1,25,0\n1,2\n1,25,0\n"), "1 25|nan nan|1 25");
  // With a whitespace separator, a missing cell shifts the others.
  EXPECT_EQ(FormatRows("level valve a b\n1 2 8 9\n2 8 9\n1 2 8 9\n"), "1 2|nan nan|1 2");
}

// Returns 30 rows of level and valve, each followed by `suffix`. The level ramps up from 25.25.
std::string MakeRampRows(const std::string& suffix = "") {
  std::string text;
  for (int row = 1; row <= 30; ++row) {
    text += fmt::format("{:.2f},{}{}\n", 25 + row * 0.25, row % 4, suffix);
  }
  return text;
}

TEST(Reader, DropsUnlabeledSummaryRows) {
  const std::string log = "level,valve\n" + MakeRampRows();
  for (const char* end :
       {"866.25,45\n", "866.25,", "28.875000,1.5\n", "\n,\n866.25,1.5\n,\n\n\n\n"}) {
    EXPECT_THAT(FormatRows(log + end), EndsWith("|32.5 2|nan nan")) << end;
  }
  EXPECT_THAT(FormatRows(log + "866.25,45\n28.875,1.5\n"), EndsWith("|32.5 2|nan nan|nan nan"));
  EXPECT_THAT(FormatRows("n,level,valve\na,1,2\nb,1,2\nSum,1,2" + std::string(20, '\n')),
              "1 2|1 2|nan nan");
}

TEST(Reader, KeepsALastRowThatEqualsASumOrMeanByChance) {
  for (const char* rows : {"5,1\n5,1\n5,1\n5,1\n5,1\n", "0,0\n0,0\n0,0\n0,0\n0,0\n",
                           "5,1\n5,1\n5,1\n5,1\n5,\n", "1,0\n1,0\n2,0\n4,0\n8,0\n",
                           "2,1\n3,1\n2,1\n1,1\n2,1\n", "0,0\n0,0\n0,0\n0,0\n1.5e-07,0\n"}) {
    EXPECT_THAT(FormatRows(std::string("level,valve\n") + rows), Not(HasSubstr("nan nan"))) << rows;
  }
  EXPECT_THAT(FormatRows("level,valve\n" + MakeRampRows() + "866.25,3\n"), EndsWith("|866.25 3"));
}

TEST(Reader, TreatsMaxAsAModeUnlessNextToASummaryRow) {
  const std::string log = "mode,level,valve\n" + RepeatText("eco,1,2\n", 95);
  EXPECT_THAT(ReadNotes(log + RepeatText("max,3,4\n", 5)), StartsWith("line 101 was kept"));
  for (const char* end : {"Max,1,2\nMean,1,2\n", "Mean,1,2\nMax,1,2\n"}) {
    EXPECT_THAT(FormatRows(log + end), EndsWith("|1 2|nan nan|nan nan")) << end;
  }
}

TEST(Reader, KeepsSteadyStateLastRowsWithAnEmptyFirstCell) {
  EXPECT_THAT(
      ReadNotes("lab,level,valve\n" + RepeatText("0.37,20,1\n", 100) + RepeatText(",20,1\n", 3)),
      IsEmpty());
}

TEST(Reader, WarnsOfAPossibleSummaryRow) {
  for (const std::string& text :
       {"level,valve\n" + RepeatText("20,0\n21,1\n", 20) + "20.5,1\n",
        "level,valve\n" + RepeatText("20,1\n", 40) + "20,40\n",
        "n,level,valve\n" + RepeatText("7,1,2\n8,3,2\n", 20) + ",2,2\n"}) {
    EXPECT_EQ(ReadNotes(text),
              "line 42 was kept, but may hold the totals or averages of the rows above; if so, "
              "exclude it with `fpd history exclude` and --from-step 40 --to-step 40");
  }
}

TEST(Reader, WarnsOfAPossiblyTruncatedLastNumber) {
  const std::string log = "level,valve\n" + RepeatText("20.31,37.5\n", 300);
  for (const char* end : {"20.11,0\n20.11,0\n20.11,0", "20.11,0"}) {
    EXPECT_THAT(ReadNotes(log + end), HasSubstr("may have lost the end"));
  }
  for (const char* end : {"20.11,0\n", "20.11,0.0"}) EXPECT_THAT(ReadNotes(log + end), IsEmpty());
}

TEST(Reader, WarnsOfAPossiblyTruncatedFirstNumber) {
  EXPECT_THAT(ReadNotes("level,valve\n10,-8.5\n" + RepeatText("0.0312,0.1\n-0.0127,0.2\n", 50)),
              StartsWith("line 2 was kept, but may have lost the start"));
  const ReadOptions by_number{.columns = {{"level", "1"}, {"valve", "2"}}};
  for (const char* first : {"75,1\n", "5,1\n", ".75,1\n"}) {
    EXPECT_THAT(ReadNotes(first + MakeRampRows(), by_number), HasSubstr("--from-step 0 ")) << first;
  }
  for (const char* first : {"25,1\n", "4.75,1\n"}) {
    EXPECT_THAT(ReadNotes(first + MakeRampRows(), by_number), IsEmpty()) << first;
  }
}

TEST(Reader, DropsATruncatedFirstRow) {
  EXPECT_THAT(FormatRows("level,valve,a,b\n1,8,9\n" + MakeRampRows(",8,9")),
              StartsWith("nan nan|25.25 1|"));
}

TEST(Reader, DropsARowShiftedByADecimalComma) {
  const auto format_with_inserted_row = [](const std::string& row, const std::string& suffix) {
    return FormatRows("level,valve,note\n" + MakeRampRows(suffix) + row + "\n" +
                      MakeRampRows(suffix));
  };
  for (const char* suffix : {"", ",", ",auto"}) {
    for (const char* row : {"32,7,3,", "32,7,3,auto", "32.75,2,5,"}) {
      EXPECT_THAT(format_with_inserted_row(row, suffix), HasSubstr("|32.5 2|nan nan|25.25 1|"))
          << row << suffix;
    }
    for (const char* row : {"32.75,3,500", "32.75,3,,", "33,3,500", "33,3,stuck, twice"}) {
      EXPECT_THAT(format_with_inserted_row(row, suffix), Not(HasSubstr("nan"))) << row << suffix;
    }
  }
  EXPECT_THAT(FormatRows("level,valve,\n" + MakeRampRows(",") + "32,75,3\n"),
              EndsWith("|32.5 2|nan nan"));
}

TEST(Reader, KeepsRowsWithAValueInASparseColumn) {
  const std::string rows = RepeatText(RepeatText("20.31,37.5,\n", 99) + "25.10,0,3\n", 5);
  EXPECT_THAT(ReadNotes("level,valve,alarm\n" + rows),
              StartsWith("line 101 was kept, but may have a decimal comma that shifts its cells, "
                         "as may 4 more;"));
  EXPECT_THAT(ReadNotes(rows, {.columns = {{"level", "1"}, {"valve", "2"}}}),
              StartsWith("line 100 was kept"));
}

TEST(Reader, RejectsAmbiguousOrInvalidInputWithItsLocation) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, const char*>>{
           {"level;valve\n1;2\n\n3;1,234\n", "line 4, column 2 (valve): '1,234' is ambiguous"},
           {"level;valve\n1.234;2\n", "line 2, column 1 (level): '1.234' is ambiguous"},
           {"level,valve\n\"1,234\",2\n", "'1,234' is ambiguous"},
           {"level;valve\n1,5;2\n2.5;3\n", "line 3, column 1 (level): '2.5' has a decimal point"},
           {"n,level,valve\n\"a\nb\",1,2\nc,1,45%\n", "line 4, column 3 (valve): '45%' is not a"},
           {"time,level,valve\n01/02/2024 10:00,1,2\n01/02/2024 10:01,1,2\n",
            "line 2, column 1 (time): '01/02/2024 10:00' is ambiguous"},
           {"time,level,valve\n10:00,1,2\n10:01,1,2\n", "'10:00' is ambiguous"},
           {"time,level,valve\n45365.41655,1,2\n45365.41656,1,2\n", "a spreadsheet's days"},
           {"time,level,valve\n2023-02-28,1,2\n2023-02-29,1,2\n", "has no month 2 with a day 29"},
           {"level,valve\n1,5,2,5\n2,5,3,5\n", "line 1 has 2 names, but the rows have 4 cells"},
           {"level (m),level (ft),valve\n1,2,3\n", "both column 1 (level (m)) and column 2"},
           {"levle,valve\n1,2\n", "has no column 'level' among 'levle', 'valve'"},
           {"level,valve,x\n1,open,2\n2,shut,3\n", "column 2 (valve) holds no numbers"},
           {"1,2\n3,4\n", "has no header"},
           {"level:1,valve:2\nlevel:3,valve:4\n", "names within its cells, as in 'level:3'"},
           {std::string("l\0e\0", 4), "--encoding UTF-16"},
           {"level,valve\n1,2\n" + std::string(2 << 20, '7'), "line 3 is longer than"},
       }) {
    EXPECT_THAT(FormatRows(text), HasSubstr(message));
  }
  EXPECT_THAT(FormatRows("1,2\n", {.columns = {{"level", "3"}}}), HasSubstr("has columns 1 to 2"));
  EXPECT_THAT(FormatRows("1,2\n", {.columns = {{"lvel", "1"}}}), HasSubstr("no signal 'lvel'"));
}

TEST(Reader, ResolvesTheDecimalMarkFromOtherNumbersOrAnOption) {
  EXPECT_EQ(FormatRows("level;valve\n1,234;2\n0,5;3\n"), "1.234 2|0.5 3");
  EXPECT_EQ(FormatRows("level;valve\n1,234;2\n0.5;3\n"), "1234 2|0.5 3");
  EXPECT_EQ(FormatRows("level;valve\n1.234;2\n", {.decimal_mark = ','}), "1234 2");
  EXPECT_EQ(FormatRows("level,valve\n1.234,2\n"), "1.234 2");
}

TEST(Reader, ReadsTimes) {
  constexpr double kStart = 1710428400;  // 2024-03-14 15:00:00 UTC
  for (const char* pattern :
       {"2024-03-14T15:00:0{}Z", "2024/03/14 15:00:0{}", "14.03.2024 15:00:0{},000",
        "14/03/24 15:00:0{}", "3/14/2024 3:00:0{} PM", "14-Mar-2024 15:00:0{} UTC",
        "Thu, 14 Mar 2024 15:00:0{} GMT", "March 14, 2024 15:00:0{}", "2024-03-14 10:00:0{}-05:00",
        "171042840{}", "171042840{}000"}) {
    const auto format_time = [&](int second) { return fmt::format(fmt::runtime(pattern), second); };
    EXPECT_THAT(ReadTimes("Timestamp", {format_time(0), format_time(1)}),
                ElementsAre(kStart, kStart + 1))
        << pattern;
  }
  EXPECT_THAT(ReadTimes("Date;Time", {"14.03.2024;15:00", "14.03.2024;15:01"}),
              ElementsAre(kStart, kStart + 60));
  EXPECT_THAT(ReadTimes("time", {"12/03/2024 15:00", "14/03/2024 15:00"}),
              ElementsAre(kStart - 2 * 86400, kStart));
  EXPECT_THAT(
      ReadTimes("time", {"01/02/1970", "01/03/1970"}, {.date_order = DateOrder::kMonthFirst}),
      ElementsAre(86400, 2 * 86400));
  EXPECT_THAT(ReadTimes("time", {"23:59:59.5", "00:00:00.5"}), ElementsAre(86399.5, 86400.5));
  for (const char* header : {"Time (ms)", "time_ms", "t [ms]", "Elapsed time/ms"}) {
    EXPECT_THAT(ReadTimes(header, {"0", "500"}), ElementsAre(0, 0.5)) << header;
  }
  EXPECT_THAT(ReadTimes("time", {"0", "1"}, {.columns = {{"time", "none"}}}), ElementsAre());
  EXPECT_THAT(
      ReadAllRows("time level valve\n2024-03-14 15:00:00 1 2\n2024-03-14 15:00:01 1 2\n")->times(),
      ElementsAre(kStart, kStart + 1));
}

TEST(Reader, InfersTheTimeColumnFromItsValues) {
  const std::vector<std::string> timestamps = {"10:00:01", "10:00:02", "10:00:03", "10:00:09"};
  for (const char* header : {"Uhrzeit", "", "logged"}) {
    EXPECT_THAT(ReadTimes(header, timestamps), ElementsAre(36001, 36002, 36003, 36009)) << header;
  }
  for (const char* header : {"Zeit", "sim_time", "Seconds", "tout", "t_stamp"}) {
    EXPECT_THAT(ReadTimes(header, {"1", "2", "3", "9"}), ElementsAre(1, 2, 3, 9)) << header;
  }
  EXPECT_THAT(ReadTimes("millis", {"500", "1000", "0"}), ElementsAre(0.5, 1, 0));
  EXPECT_THAT(ReadAllRows("1,2,10:00:01\n1,2,10:00:02\n1,2,10:00:03\n",
                          {.columns = {{"level", "1"}, {"valve", "2"}}})
                  ->times(),
              ElementsAre(36001, 36002, 36003));
}

TEST(Reader, DoesNotInferTimeFromOtherColumns) {
  EXPECT_THAT(ReadTimes("T_out", {"1", "2", "3", "4"}), ElementsAre());
  EXPECT_THAT(ReadTimes("time in stage", {"1", "2", "3", "4", "0"}), ElementsAre());
  EXPECT_THAT(ReadTimes("started", {"10:00:00", "10:00:00", "10:00:00", "11:00:00"}),
              ElementsAre());
}

TEST(Reader, ReadsTimeUnitsFromCellsAndUnitRows) {
  EXPECT_THAT(ReadTimes("time", {"0 sec", "0,5 sec", "1 min"}), ElementsAre(0, 0.5, 60));
  EXPECT_THAT(ReadTimes("time", {"20240314145959", "20240314T150000"}),
              ElementsAre(1710428399, 1710428400));
  for (const char* unit : {"ms", "[ms]"}) {
    EXPECT_THAT(
        ReadAllRows(fmt::format("time,level,valve\n{},m,%\n0,1,2\n500,1,2\n", unit))->times(),
        ElementsAre(0, 0.5));
  }
}

TEST(Reader, ReadsSerialMonitorTimestamps) {
  for (const char* separator : {",", " ", "\t"}) {
    const std::string text = absl::StrReplaceAll(
        "00:00:00.100 -> level,valve\n00:00:01.000 -> 1.5,10\n00:00:02.000 -> -2.25,20\n"
        "00:00:03.000 -> 1234.5,30\n",
        {{",", separator}});
    ASSERT_EQ(FormatRows(text), kExpectedRows);
    EXPECT_THAT(ReadAllRows(text)->times(), ElementsAre(1, 2, 3));
  }
}

TEST(Reader, UsesACounterAsTheStepColumn) {
  EXPECT_THAT(ReadAllRows("Sample,level,valve\n1,1,2\n2,1,2\n3,1,2\n7,1,2\n")->steps(),
              ElementsAre(1, 2, 3, 7));
  EXPECT_THAT(ReadAllRows("step,level,valve\n9,1,2\n8,1,2\n7,1,2\n")->steps(),
              ElementsAre(9, 8, 7));
  EXPECT_THAT(ReadAllRows("step,level,valve\n1,1,2\n2,1,2\n1,1,2\n2,1,2\n")->steps(),
              ElementsAre());
}

TEST(Reader, UsesIncreasingDataFrameLabelsAsTheStepColumn) {
  EXPECT_THAT(ReadAllRows(",level,valve\n0,1,2\n1,1,2\n2,1,2\n7,1,2\n")->steps(),
              ElementsAre(0, 1, 2, 7));
  EXPECT_THAT(ReadAllRows(",level,valve\n3,1,2\n2,1,2\n1,1,2\n0,1,2\n")->steps(), ElementsAre());
}

TEST(Reader, RejectsARepeatedHeaderWithReorderedColumns) {
  for (const char* header : {"valve,level", "Valve,Level,note", "spare,level"}) {
    EXPECT_THAT(FormatRows(fmt::format("level,valve\n1,2\n1,2\n1,2\n{}\n2,1\n", header)),
                HasSubstr("line 5 is a header that moves column 1 (level)"));
  }
}

TEST(Reader, DropsRowsWithBadQuality) {
  for (const char* text : {
           "level,valve,Quality\n1,2,Good\n0,2,Bad_SensorFailure\n3,4,216\n",
           "level,valve,quality\n1,2,0\n0,2,BadCommunicationError\n3,4,0\n",
           "level,level.quality,valve,valve.quality\n1,Good,2,Good\n0,Good,2,Bad\n3,Good,4,Good",
           "level,quality,valve,spare,quality\n1,Good,2,7,BadNoData\n0,BadNoData,2,7,Good\n"
           "3,Good,4,7,Good\n",
       }) {
    EXPECT_EQ(FormatRows(text), "1 2|nan nan|3 4") << text;
    EXPECT_EQ(FormatRows(text, {.columns = {{"quality", "none"}}}), "1 2|0 2|3 4") << text;
  }
}

TEST(Reader, InferredQualityColumnDropsOnlyExplicitlyBadRows) {
  for (const char* end : {",", "", ",216", ",0", ",Uncertain"}) {
    EXPECT_THAT(
        ReadNotes("level,valve,level quality\n" + MakeRampRows(",Good") + MakeRampRows(end)),
        HasSubstr("--column quality=none"));
  }
}

TEST(Reader, OnlyWarnsOfAnAmbiguousQualityColumn) {
  for (const std::string& text : {
           "level,valve,quality\n" + RepeatText("1,2,good\n1,2,good\n3,4,excellent\n5,6,bad\n", 9),
           "level,valve,quality\n" + RepeatText("1,2,good\n1,2,good\n5,6,bad\n", 9),
           "level,valve,quality\n" + RepeatText("1,2,Good\n1,2,Good\n3,4,\n", 9),
           "level,valve,quality\n" + RepeatText("1,2,192\n", 300) + "3,4,216\n",
           "level,valve,flow,quality\n" + MakeRampRows(",3.2,Good") + MakeRampRows(",3.2,Bad"),
           "level,valve,flow,quality\n" + MakeRampRows(",3.2,Good") +
               MakeRampRows(",3.2,BadNoData"),
       }) {
    EXPECT_THAT(ReadNotes(text), HasSubstr("was not read; if it marks bad measurements")) << text;
  }
}

TEST(Reader, UsesANonstandardQualityColumnOnlyIfSpecified) {
  for (const char* text : {"level,valve,quality\n1,2,OK\n0,2,NOK\n3,4,OK\n",
                           "level,valve,quality\n1,2,Good\n0,2,Fair\n3,4,Good\n",
                           "level,valve,quality\n1,2,192\n0,2,191\n3,4,216\n",
                           "level,valve,quality\n1,2,0\n0,2,Bad\n3,4,0\n"}) {
    EXPECT_EQ(FormatRows(text), "1 2|0 2|3 4") << text;
    EXPECT_EQ(FormatRows(text, {.columns = {{"quality", "3"}}}), "1 2|nan nan|3 4") << text;
  }
}

TEST(Reader, SplitsEpisodesByAnyLabel) {
  EXPECT_THAT(ReadAllRows("Episode,level,valve\na,1,2\n,1,2\nb,1,2\nb,1,2\na,1,2\n")->episodes(),
              ElementsAre(1, 1, 2, 2, 3));
}

TEST(Writer, RoundTripsArbitraryNumbersAndNames) {
  const std::vector<std::string> names = {
      "=cmd|'a'!1",   "a,\"b\";c", "time",   "episode", "step", "-x", "1 2",
      "\u6e29\u5ea6", "'q",        "status", "#n",      "x",    "X"};
  for (size_t seed = 0; seed + 1 < names.size(); ++seed) {
    std::mt19937_64 random(seed);
    const v1::Environment plant = MakeEnvironment(names[seed], names[seed + 1]);
    v1::ExportResponse part;
    part.set_source("@" + names[seed]);
    v1::Rows& rows = *part.mutable_rows();
    // The first log is longer than the reader's buffer.
    for (int row = 0; row < (seed == 0 ? 60'000 : 50); ++row) {
      rows.add_states(std::bit_cast<double>(random() & ~(uint64_t{1} << 61)));
      rows.add_actions(static_cast<double>(random() % 9999) / 1000);
      rows.add_episodes(1 + row / 7);
      rows.add_steps(row);
      rows.add_times(row * 0.1);
      rows.add_excluded(row % 5 == 0);
    }
    std::string csv = FormatCsvHeader(plant);
    AppendCsvRows(plant, part, csv);
    for (const char* formula : {",=", ",\"=", ",@", ",\"@", ",-x"}) {
      EXPECT_EQ(csv.find(formula), std::string::npos);
    }
    const absl::StatusOr<v1::Rows> actual = ReadAllRows(csv, {}, plant);
    ASSERT_TRUE(actual.ok()) << actual.status();
    EXPECT_TRUE(actual->SerializeAsString() == rows.SerializeAsString()) << names[seed];
  }
}

}  // namespace
}  // namespace fpd::csv
