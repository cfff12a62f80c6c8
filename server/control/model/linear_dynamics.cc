#include "server/control/model/linear_dynamics.h"

#include "server/control/math/dense.h"

namespace fpd::control {

// The Jacobian is constant, so PredictState leaves it as it is set here.
std::unique_ptr<Dynamics::Workspace> LinearDynamics::CreateWorkspace() const {
  const Index rows = layout_.plant_state_size();
  auto workspace = std::make_unique<Workspace>();
  workspace->jacobian.resize(rows, layout_.stage_size());
  workspace->jacobian << model_.A.topRows(rows), model_.E.topRows(rows), model_.B.topRows(rows);
  return workspace;
}

void LinearDynamics::PredictState(const ConstVectorRef& stage, Workspace& /*workspace*/,
                                  VectorRef next_state) const {
  next_state = model_.constant;
  AddProduct(next_state, model_.A, stage.head(model_.A.cols()));
  AddProduct(next_state, model_.B, stage.tail(model_.B.cols()));
  AddProduct(next_state, model_.E, stage.segment(model_.A.cols(), model_.E.cols()));
}

}  // namespace fpd::control
