#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "fpd/v1/spec.pb.h"
#include "proto/support/status.h"
#include "proto/text/read.h"
#include "proto/text/write.h"

namespace fpd::text {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kCartSpec = R"(# A cart on a rail.
environment:
  name: cart
  description: "50 °C: \"hot\"\nand 😀"
  states: [position, "on"]
  actions: push
  action_min: -.inf
  action_max: [+2.5]
  model:
    A: [[1, 0.1], [0, 1]]
    B:
      - [0]
      - [1e-5]
    noise: {std: &small [.01, 1.]}
ideal:
  name: 7
  state: {std: *small}
  action: {precision: 3}
  parents:
    - {name: older, version: 2}
session:
  strategy: exact
  seed: 18446744073709551615
  horizon: 1e1
  lags: auto
  offset_free: false
  forgetting:
)";

v1::Spec ParseSpec(std::string_view text) {
  v1::Spec spec;
  EXPECT_EQ(ParseMessage(text, spec), absl::OkStatus());
  return spec;
}

std::string GetSpecError(std::string_view text) {
  v1::Spec spec;
  const absl::Status status = ParseMessage(text, spec);
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << text.substr(0, 80);
  return GetErrorMessage(status);
}

std::string GetStepError(std::string_view json) {
  v1::Step step;
  return GetErrorMessage(ParseStep(json, step));
}

TEST(ParseMessage, ConvertsEveryValueForm) {
  const v1::Spec spec = ParseSpec(kCartSpec);
  const v1::Environment& environment = spec.environment();
  EXPECT_THAT(environment.states(), ElementsAre("position", "on"));
  EXPECT_THAT(environment.actions(), ElementsAre("push"));
  EXPECT_THAT(environment.action_min(), ElementsAre(-INFINITY));
  EXPECT_THAT(environment.action_max(), ElementsAre(2.5));
  EXPECT_THAT(environment.model().a().values(), ElementsAre(1, 0.1, 0, 1));
  EXPECT_EQ(environment.model().b().rows(), 2);
  EXPECT_EQ(environment.model().b().columns(), 1);
  EXPECT_EQ(spec.ideal().name(), "7");
  EXPECT_EQ(spec.ideal().state().std().rows(), 1);
  EXPECT_THAT(spec.ideal().state().std().values(), ElementsAre(0.01, 1));
  EXPECT_THAT(spec.ideal().action().precision().values(), ElementsAre(3));
  EXPECT_EQ(spec.session().strategy(), v1::STRATEGY_EXACT);
  EXPECT_EQ(spec.session().seed(), UINT64_MAX);
  EXPECT_EQ(spec.session().horizon(), 10);
  EXPECT_TRUE(spec.session().has_offset_free());
  EXPECT_FALSE(spec.session().has_lags());
  EXPECT_FALSE(spec.session().has_forgetting());
}

TEST(ParseMessage, ErrorsNameLineFieldAndCause) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"ideal:\n  state:\n    precison: 1",
       "line 3: ideal.state.precison: unknown key; did you mean precision?"},
      {"{\n\t\"ideal\": {\n\t\t\"nmae\": \"x\"}}", "line 3: ideal.nmae: unknown key"},
      {"environment: {model: {a: 1}}", "model.a: unknown key; did you mean A?"},
      {"strategy: exact", "strategy: unknown key; expected one of environment, ideal, session"},
      {"ideal:\n  name: a\n  name: b", "line 3: ideal.name: duplicate key, first on line 2"},
      {"environment:\n  model:\n    A:\n    - [1, 2]\n    - [3]",
       "line 5: environment.model.A[1]: this row has length 1, but the first has length 2"},
      {"environment: {model: {A: [[1], 2]}}", "A[1]: expected a row"},
      {"environment: {model: {A: [1, [2]]}}", "A[1]: expected a number, found a list"},
      {"environment: {model: {A: [[]]}}", "A[0]: the row is empty"},
      {"environment: {model: {A: [1 2; 3 4]}}", "put commas between numbers"},
      {"environment: {sample_time: 1s}", "sample_time: expected a number, found \"1s\""},
      {"environment: {sample_time: --1}", "expected a number"},
      {"environment: {safe_action: [null]}", "safe_action[0]: expected a number, found null"},
      {"session: {strategy: exakt}", "unknown value \"exakt\"; did you mean exact?"},
      {"session: {strategy: unspecified}", "expected one of exact, approximate"},
      {"session: {horizon: -1}", "session.horizon: expected an integer from 0 to 4294967295"},
      {"session: {horizon: 2.5}", "expected an integer"},
      {"session: {horizon: .inf}", "expected an integer"},
      {"session: {scratch: 2}", "expected true or false"},
      {"session: exact", "session: expected a mapping"},
      {"session:\n\tstrategy: exact", "line 2: YAML is indented with spaces, not tabs"},
      {"```yaml\nsession: {}\n```", "line 1: remove Markdown's ```"},
      {"{\n  // why\n  \"session\": {}\n}", "line 2: a comment starts with #, not //"},
      {"session:\n  seed:\u00a01\n  lags: 2",
       "line 2: a no-break space follows the colon; replace it with an ASCII space"},
      {"ideal:\n  description: 50 \xB0", "line 2: not UTF-8"},
      {"ideal: {name: [a,\n", "line 2"},
      {"ideal: *other", "*other has no &other"},
      {"ideal: &self {parents: *self}", "*self has no &self"},
      {"ideal: {}\n---\nsession: {}", "line 3: a second YAML document"},
      {"# nothing\n", "empty"},
      {"", "empty"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(GetSpecError(text), HasSubstr(error));
}

TEST(ParseMessage, AcceptsByteOrderMarksCrlfAndUtf16) {
  const std::string expected = ParseSpec("ideal:\n  name: a\n").SerializeAsString();
  using namespace std::string_view_literals;
  for (const std::string_view text :
       {"\xEF\xBB\xBFideal:\r\n  name: a\r\n"sv, "---\nideal:\n  name: a  \n---\n"sv,
        "\xEF\xBB\xBF{\"ideal\":{\"name\":\"a\"}}"sv,
        "\xFF\xFEi\0d\0e\0a\0l\0:\0\n\0 \0n\0a\0m\0e\0:\0 \0a\0"sv}) {
    EXPECT_EQ(ParseSpec(text).SerializeAsString(), expected) << text;
  }
  EXPECT_EQ(ParseSpec(R"({"ideal": {"name": "\ud83d\ude00"}})").ideal().name(), "😀");
}

TEST(ParseMessage, RejectsInputThatExceedsALimit) {
  EXPECT_THAT(GetSpecError(std::string(kMaxBytes + 1, ' ')), HasSubstr("longer than 16 MiB"));
  EXPECT_THAT(GetSpecError(std::string(kMaxBytes, '[')),
              HasSubstr("nested more than 16 levels deep"));
  std::string nested_aliases = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 10; ++i) {
    nested_aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(GetSpecError(nested_aliases), HasSubstr("more than 1000000 values"));
  std::string repeated_aliases = "- &long " + std::string(1 << 20, 'x');
  for (int i = 0; i < 20; ++i) repeated_aliases += "\n- *long";
  EXPECT_THAT(GetSpecError(repeated_aliases), HasSubstr("aliases expand"));
}

TEST(ParseStep, NullStateIsAMissingMeasurement) {
  v1::Step step;
  step.set_step(4);
  ASSERT_EQ(ParseStep(R"({"state": [1, null, -2e3], "applied": 0.5, "mode": "manual",
                         "setpoint": null, "learn": false, "preview": [[1], [2]]})",
                      step),
            absl::OkStatus());
  EXPECT_EQ(step.step(), 4);
  EXPECT_THAT(step.state(), ElementsAre(1, 0, -2000));
  EXPECT_THAT(step.missing(), ElementsAre(1));
  EXPECT_THAT(step.applied(), ElementsAre(0.5));
  EXPECT_EQ(step.mode(), v1::MODE_MANUAL);
  EXPECT_TRUE(step.has_learn());
  EXPECT_EQ(step.preview().rows(), 2);

  ASSERT_EQ(ParseStep(R"({"state": null})", step), absl::OkStatus());
  EXPECT_THAT(step.state(), ElementsAre(0));
  EXPECT_THAT(step.missing(), ElementsAre(0));
}

TEST(ParseStep, NullDisturbanceIsMissing) {
  v1::Step step;
  ASSERT_EQ(ParseStep(R"({"state": [1], "disturbances": [3, null]})", step), absl::OkStatus());
  EXPECT_THAT(step.disturbances(), ElementsAre(3, 0));
  EXPECT_THAT(step.missing_disturbances(), ElementsAre(1));
  EXPECT_THAT(step.missing(), ElementsAre());
}

TEST(ParseStep, AcceptsNonFiniteNumbers) {
  v1::Step step;
  ASSERT_EQ(ParseStep(R"({"state": [NaN, -Infinity, "Infinity"]})", step), absl::OkStatus());
  EXPECT_THAT(step.state(), ElementsAre(testing::IsNan(), -INFINITY, INFINITY));
}

TEST(ParseStep, ErrorsNameTheCause) {
  EXPECT_EQ(GetStepError(R"({"stat": [1]})"), "stat: unknown key; did you mean state?");
  EXPECT_EQ(GetStepError(R"({"state": [1, "2"]})"),
            R"(state[1]: expected a number, found the string "2")");
  EXPECT_EQ(GetStepError(R"({"state": 1, "state": 2})"), "state: duplicate key");
  EXPECT_THAT(GetStepError("[1, 2]"), HasSubstr("expected an object"));
  EXPECT_THAT(GetStepError(R"({"state": [1,)"), HasSubstr("not JSON at character 14"));
  EXPECT_THAT(GetStepError("{} {}"), HasSubstr("not JSON"));
  EXPECT_THAT(GetStepError(std::string_view("{}\0x", 4)), HasSubstr("NUL byte"));
  EXPECT_THAT(GetStepError("{\"session\": \"\xF0\"}"), HasSubstr("not UTF-8"));
  EXPECT_THAT(GetStepError(R"({"session": "\udc00"})"), HasSubstr("not UTF-8"));
}

TEST(FormatMessage, DecisionJsonHasTheDocumentedFields) {
  v1::Decision decision;
  ASSERT_EQ(ParseMessage(
                "{action: 0.1, mean: -0.0, gain: [1, 2], offset: .nan, covariance: 3, status: ok}",
                decision),
            absl::OkStatus());
  EXPECT_EQ(ToJson(decision),
            R"({"step":0,"action":[0.1],"mean":[0],"gain":[[1,2]],"offset":[null],)"
            R"("covariance":[[3]],"status":"ok","ideal_version":0,"revision":0,)"
            R"("synced_through":0})");
  decision.Clear();
  decision.set_error("a \"b\"\t");
  EXPECT_THAT(ToJson(decision), HasSubstr(R"("gain":[],)"));
  EXPECT_THAT(ToJson(decision), HasSubstr(R"("error":"a \"b\"\u0009")"));
}

TEST(FormatMessage, JsonAndYamlRoundTrip) {
  v1::Spec spec = ParseSpec(kCartSpec);
  v1::Matrix& large_matrix = *spec.mutable_environment()->mutable_model()->mutable_a();
  large_matrix.Clear();
  large_matrix.set_rows(200);
  large_matrix.set_columns(200);
  for (std::mt19937_64 random(1); large_matrix.values_size() < 200 * 200;) {
    const auto number = std::bit_cast<double>(random());
    if (std::isfinite(number)) large_matrix.add_values(number);
  }
  EXPECT_TRUE(ParseSpec(ToJson(spec)).SerializeAsString() == spec.SerializeAsString());
  EXPECT_TRUE(ParseSpec(ToYaml(spec)).SerializeAsString() == spec.SerializeAsString());
}

TEST(FormatMessage, YamlUsesBlockStyle) {
  const std::string yaml = R"(environment:
  states: [x, "no", "a b"]
  model:
    A:
      - [1, 1.0e-05]
      - [0, .inf]
    noise: {}
ideal:
  parents:
    - name: older
      version: 2
)";
  EXPECT_EQ(ToYaml(ParseSpec(yaml)), yaml);
}

}  // namespace
}  // namespace fpd::text
