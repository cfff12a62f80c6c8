#include "server/control/model/linear_model.h"

namespace fpd::control {

bool LinearModel::operator==(const LinearModel& other) const {
  return AreEqual(A, other.A) && AreEqual(B, other.B) && AreEqual(E, other.E) &&
         AreEqual(constant, other.constant) && AreEqual(C, other.C) &&
         AreEqual(noise, other.noise) && state_names == other.state_names;
}

LinearModel BuildLinearModel(const StateLayout& layout, const ConstMatrixRef& jacobian,
                             const ConstVectorRef& constant) {
  LinearModel model;
  BuildLinearModel(layout, jacobian, constant, model);
  return model;
}

void BuildLinearModel(const StateLayout& layout, const ConstMatrixRef& jacobian,
                      const ConstVectorRef& constant, LinearModel& model) {
  const auto [output_count, action_count, disturbance_count] = layout.signals;
  const Index state_size = layout.state_size();
  Matrix transition = Matrix::Zero(state_size, layout.stage_size());
  transition.topRows(jacobian.rows()) = jacobian;
  for (Index row = jacobian.rows(); const Index source : layout.GetShiftSources()) {
    transition(row++, source) = 1;
  }
  model.A = transition.leftCols(state_size);
  model.B = transition.rightCols(action_count);
  model.E = transition.middleCols(state_size, disturbance_count);
  model.constant.setZero(state_size);
  model.constant.head(constant.size()) = constant;
  model.C.setIdentity(output_count, state_size);
  model.noise.setZero(state_size, state_size);
  model.state_names.clear();
}

}  // namespace fpd::control
