#include "server/service/spec/ideal.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "proto/support/status.h"
#include "server/service/spec/bounds.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

// Returns the 0-1 matrix that maps a vector in the order of `ideal_names` to one in the order of
// `environment_names`. Empty `ideal_names` mean all signals, in the environment's order.
absl::StatusOr<Matrix> BuildSelectionMatrix(const RepeatedString& ideal_names,
                                            const RepeatedString& environment_names,
                                            std::string_view field) {
  const int signal_count = environment_names.size();
  if (ideal_names.empty()) return Matrix::Identity(signal_count, signal_count);
  if (ideal_names.size() > signal_count) {
    return MakeInvalidArgumentError("{}.signals: has {} names, but the environment has only {}",
                                    field, ideal_names.size(), signal_count);
  }
  Matrix selection = Matrix::Zero(signal_count, ideal_names.size());
  for (int column = 0; column < ideal_names.size(); ++column) {
    const std::string& name = ideal_names[column];
    const Index row = std::ranges::find(environment_names, name) - environment_names.begin();
    if (row == signal_count) {
      return MakeInvalidArgumentError("{}.signals: the environment has no such signal as '{}'",
                                      field, name);
    }
    if (selection.row(row).any()) {
      return MakeInvalidArgumentError("{}.signals: has '{}' twice", field, name);
    }
    selection(row, column) = 1;
  }
  return selection;
}

v1::Spread ExtractCovarianceSpec(const v1::Wish& message) {
  v1::Spread spec;
  if (message.has_std()) *spec.mutable_std() = message.std();
  if (message.has_covariance()) *spec.mutable_covariance() = message.covariance();
  if (message.has_precision()) *spec.mutable_precision() = message.precision();
  return spec;
}

// `signal_kind` is "state" or "action". `selection` maps the signals of `message` to the
// environment's, and `state_selection` does so for the columns of its feedback.
absl::StatusOr<control::GaussianIdeal> ToGaussianIdeal(const v1::Wish& message,
                                                       const Matrix& selection,
                                                       const Matrix& state_selection,
                                                       std::string_view signal_kind) {
  const std::string field = fmt::format("ideal.{}", signal_kind);
  const Index size = selection.cols();
  FPD_ASSIGN_OR_RETURN(const Matrix precision,
                       ToPrecision(ExtractCovarianceSpec(message), size,
                                   /*require_definite=*/signal_kind == "action", field,
                                   fmt::format("{} precision", signal_kind)));
  control::GaussianIdeal result{.precision = selection * precision * selection.transpose(),
                                .feedback = Matrix::Zero(selection.rows(), state_selection.rows())};
  if (!message.mean().empty()) {
    FPD_RETURN_IF_ERROR(CheckVector(message.mean(), size, signal_kind, field + ".mean"));
    result.mean = selection * ViewAsVector(message.mean());
  }
  if (message.has_feedback()) {
    // One row denotes a diagonal only in the state's feedback, which is square. In the action's
    // feedback, it is the full matrix for a single action.
    const bool is_diagonal = signal_kind == "state" && message.feedback().rows() == 1;
    FPD_ASSIGN_OR_RETURN(Matrix feedback,
                         ToMatrix(message.feedback(), size,
                                  is_diagonal ? 1 : state_selection.cols(), field + ".feedback"));
    if (is_diagonal) feedback = Matrix(feedback.col(0).asDiagonal());
    result.feedback = selection * feedback * state_selection.transpose();
  }
  return result;
}

void WriteGaussianIdeal(const control::GaussianIdeal& ideal, v1::Wish& message) {
  message.Clear();
  if (ideal.mean) WriteVector(*ideal.mean, message.mutable_mean());
  const Matrix diagonal = ideal.precision.diagonal().transpose();
  WriteMatrix(ideal.precision.isDiagonal(0) ? diagonal : ideal.precision,
              message.mutable_precision());
  if (ideal.feedback.any()) WriteMatrix(ideal.feedback, message.mutable_feedback());
}

absl::Status CheckIdealMetadata(const v1::Ideal& ideal) {
  FPD_RETURN_IF_ERROR(CheckName(ideal.name(), "ideal.name"));
  if (!ideal.author().empty()) FPD_RETURN_IF_ERROR(CheckName(ideal.author(), "ideal.author"));
  if (ideal.parents_size() > kMaxParents) {
    return MakeInvalidArgumentError("ideal.parents: has {} entries, beyond the limit of {}",
                                    ideal.parents_size(), kMaxParents);
  }
  for (const v1::IdealRef& parent : ideal.parents()) {
    FPD_RETURN_IF_ERROR(CheckName(parent.name(), "ideal.parents"));
  }
  return CheckDescription(ideal.description(), "ideal.description");
}

}  // namespace

absl::StatusOr<ValidatedIdeal> ValidateIdeal(const v1::Ideal& ideal,
                                             const ValidatedEnvironment& environment) {
  FPD_RETURN_IF_ERROR(CheckIdealMetadata(ideal));
  const RepeatedString& state_names = environment.message.states();
  const RepeatedString& action_names = environment.message.actions();
  FPD_ASSIGN_OR_RETURN(const Matrix state_selection,
                       BuildSelectionMatrix(ideal.state().signals(), state_names, "ideal.state"));
  FPD_ASSIGN_OR_RETURN(
      const Matrix action_selection,
      BuildSelectionMatrix(ideal.action().signals(), action_names, "ideal.action"));
  if (action_selection.cols() != action_selection.rows()) {
    return MakeInvalidArgumentError("ideal.action.signals: must name all {} actions, but names {}",
                                    action_selection.rows(), action_selection.cols());
  }

  ValidatedIdeal result{.message = ideal};
  FPD_ASSIGN_OR_RETURN(result.distribution.state,
                       ToGaussianIdeal(ideal.state(), state_selection, state_selection, "state"));
  FPD_ASSIGN_OR_RETURN(result.distribution.action, ToGaussianIdeal(ideal.action(), action_selection,
                                                                   state_selection, "action"));
  if (!state_selection.isIdentity() || !action_selection.isIdentity() ||
      state_selection.cols() != state_selection.rows()) {
    WriteIdealDistributions(result.distribution, result.message);
  }
  *result.message.mutable_state()->mutable_signals() = state_names;
  *result.message.mutable_action()->mutable_signals() = action_names;
  return result;
}

void WriteIdealDistributions(const control::Ideal& ideal, v1::Ideal& message) {
  WriteGaussianIdeal(ideal.state, *message.mutable_state());
  WriteGaussianIdeal(ideal.action, *message.mutable_action());
}

}  // namespace fpd::service
