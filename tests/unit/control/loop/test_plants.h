// The plants that the tests in this directory share.
#pragma once

#include "server/control/math/linear_algebra.h"
#include "tests/support/control/linear_fixture.h"

namespace fpd::control {

// The example of Kárný's paper.
inline LinearModel MakeKarnyPlant() {
  LinearModel model =
      MakeModel(Matrix{{0.7, -0.3, 0.8}, {0.7, 0.95, 0.2}, {0.2, 0, 0.9}}, MakeVector({1, 0.5, 0}));
  model.noise = Matrix{{1, -0.2, 0.2}, {-0.2, 0.29, 0.11}, {0.2, 0.11, 0.17}};
  return model;
}

inline Ideal MakeKarnyIdeal() {
  return MakeIdeal(InvertPositiveDefinite(MakeKarnyPlant().noise).value(), MakeScalar(0.1));
}

// A position and a velocity, of which only the position is measured.
inline KnownModel MakeHiddenVelocityModel() {
  KnownModel known{MakeModel(Matrix{{1, 0.1}, {0, 0.95}}, MakeVector({0, 0.1})), true,
                   MakeScalar(0.04)};
  known.equations.C = Matrix{{1, 0}};
  known.equations.noise = MakeDiagonal({1e-4, 1e-2});
  return known;
}

inline Vector SampleNextState(const LinearModel& model, const Vector& state, const Vector& action,
                              NormalGenerator& noise) {
  return Multiply(model.A, state) + Multiply(model.B, action) +
         Multiply(FactorCholesky(model.noise).value(), noise(state.size()));
}

}  // namespace fpd::control
