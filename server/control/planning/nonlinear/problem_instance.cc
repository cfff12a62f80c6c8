#include "server/control/planning/nonlinear/problem_instance.h"

#include <algorithm>
#include <utility>

namespace fpd::control {
namespace {

Index GetPreviewLength(const DecisionContext& context) {
  return std::min<Index>(context.preview.rows(), kMaxPlanLength);
}

}  // namespace

Eigen::Map<const Vector> GetTargetSetpoint(const DecisionContext& context) {
  const Index length = GetPreviewLength(context);
  return {length > 0 ? &context.preview(length - 1, 0) : context.setpoint.data(),
          context.setpoint.size()};
}

ProblemInstance::ProblemInstance(ControlProblem problem, Vector equilibrium_guess)
    : problem_(std::move(problem)),
      layout_(problem_.dynamics->GetStateLayout()),
      stage_size_(layout_.stage_size()),
      shift_sources_(layout_.GetShiftSources()),
      dynamics_workspace_(problem_.dynamics->CreateWorkspace()),
      cost_workspace_(problem_.cost->CreateWorkspace()),
      regulator_(problem_, std::move(equilibrium_guess)) {}

bool ProblemInstance::UpdateTarget(const DecisionContext& context) {
  limits_.ResetLimits(context.limits, problem_.constraints);
  TargetParameters& parameters = target_parameters_;
  parameters.setpoint = GetTargetSetpoint(context);
  parameters.disturbances = context.disturbances;
  if (context.bias.size() > 0) {
    parameters.bias = context.bias;
  } else {
    parameters.bias.setZero(layout_.state_size());
  }
  parameters.action_min = limits_.GetSteadyStateLimits().min;
  parameters.action_max = limits_.GetSteadyStateLimits().max;
  parameters.steady_state_action_weight = context.steady_state_action_weight;
  return regulator_.SolveTarget(parameters);
}

bool ProblemInstance::PrepareDecision(const DecisionContext& context) {
  if (!UpdateTarget(context)) return false;
  const Index length = GetPreviewLength(context);
  references_.resize(residuals().size(), length + 1);
  Vector setpoint = context.setpoint;
  Vector next_setpoint = target_parameters_.setpoint;
  for (Index t = 0; t <= length; ++t) {
    if (t < length) next_setpoint = context.preview.row(t);
    problem_.cost->ComputeReference(setpoint, next_setpoint,
                                    regulator_.ComputeActionMean(next_setpoint), *cost_workspace_,
                                    references_.col(t));
    setpoint = next_setpoint;
  }
  return true;
}

double ProblemInstance::SimulateStep(Index step, const double* stage, double* next_stage) {
  const Vector& bias = target_parameters_.bias;
  const Index state_size = bias.size();
  const ConstVectorRef stage_view = Vector::Map(stage, stage_size_);
  problem_.dynamics->PredictState(stage_view, *dynamics_workspace_,
                                  Vector::Map(next_stage, state_size));
  for (Index i = 0; i < state_size; ++i) next_stage[i] += bias[i];
  for (Index i = 0; i < layout_.signals.disturbance_count; ++i) {
    next_stage[state_size + i] = stage[state_size + i];
  }
  return problem_.cost->EvaluateCost(
             stage_view, Vector::Map(next_stage, layout_.signals.output_count),
             references_.col(std::min(step, preview_length())), *cost_workspace_) -
         regulator_.equilibrium_cost();
}

const Cost::Workspace& ProblemInstance::LinearizeCost(const double* stage,
                                                      const double* next_stage) {
  problem_.cost->LinearizeResiduals(Vector::Map(stage, stage_size_),
                                    Vector::Map(next_stage, layout_.signals.output_count),
                                    *cost_workspace_);
  return *cost_workspace_;
}

}  // namespace fpd::control
