// Robust multivariate polynomial regression: the global model toward which local models are shrunk.
#pragma once

#include <vector>

#include "server/control/math/standardizer.h"
#include "server/control/math/types.h"

namespace fpd::control {

// Fits by iteratively reweighted least squares, which discounts outliers. The degree of each
// response minimizes the Bayesian information criterion (BIC).
class PolynomialRegression {
 public:
  struct Options {
    int max_degree = 5;
    Vector error_floor;  // Per response. Smaller errors count as zero.
    // Responses by regressors. Data on a manifold, such as a sine and its cosine, fit many
    // polynomials equally well; the one whose Jacobian is nearest to this is selected.
    Matrix prior_jacobian;
  };

  // The arguments have one row per sample.
  PolynomialRegression(const RowMatrix& regressors, const RowMatrix& responses,
                       const Vector& weights, const Options& options);

  // The maximum over the responses.
  int degree() const { return degree_; }
  // Of the training samples.
  const RowMatrix& residuals() const { return residuals_; }

  void EvaluatePolynomial(const double* regressors, Vector& responses, RowMatrix& jacobian) const;

 private:
  // The product of an earlier monomial and one regressor. Monomial 0 is the constant, and the
  // others are sorted by degree.
  struct Monomial {
    Index parent = 0;
    Index regressor = 0;
  };
  // ∂ monomial / ∂ regressor = exponent * reduced_monomial.
  struct Derivative {
    Index monomial = 0;
    Index regressor = 0;
    Index reduced_monomial = 0;
    double exponent = 0;
  };

  void BuildBasis(const RowMatrix& regressors, int max_degree, Index max_monomial_count);
  void EvaluateBasis(const double* regressors, double* basis) const;
  void FitCoefficients(const RowMatrix& design, const RowMatrix& responses, const Vector& weights,
                       const Options& options);

  Standardizer standardizer_;
  std::vector<Monomial> monomials_;
  std::vector<Index> monomial_counts_;  // Entry i counts the monomials of degree at most i + 1.
  std::vector<Derivative> derivatives_;
  Matrix coefficients_;  // Monomials by responses.
  int degree_ = 1;
  RowMatrix residuals_;
};

// Returns Kish's effective sample size, (Σ w)² / Σ w².
inline double ComputeEffectiveSampleSize(const Vector& weights) {
  return weights.sum() * weights.sum() / weights.squaredNorm();
}

}  // namespace fpd::control
