// A discrete-time linear-Gaussian state-space model.
#pragma once

#include "server/control/math/signal_names.h"
#include "server/control/math/types.h"
#include "server/control/model/state_layout.h"

namespace fpd::control {

// x' ~ N(A x + B a + E d + constant, noise),  y = C x.  Every member has its full size.
struct LinearModel {
  Matrix A;
  Matrix B;
  Matrix E;
  Vector constant;
  Matrix C;
  Matrix noise;             // The process noise covariance; zero if unknown.
  SignalNames state_names;  // Of the leading states, if they are the outputs.

  bool operator==(const LinearModel& other) const;
};

// Returns the model whose next plant state is `jacobian` z + `constant` for the stage vector z, and
// whose remaining states are the shift register of `layout`. C selects the leading states, and the
// noise is zero.
LinearModel BuildLinearModel(const StateLayout& layout, const ConstMatrixRef& jacobian,
                             const ConstVectorRef& constant);
// The same, reusing the storage of `model`.
void BuildLinearModel(const StateLayout& layout, const ConstMatrixRef& jacobian,
                      const ConstVectorRef& constant, LinearModel& model);

}  // namespace fpd::control
