#include "server/control/identification/local/polynomial_regression.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <set>

#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

constexpr Index kMaxMonomialCount = 160;
constexpr double kMinSamplesPerMonomial = 8;
constexpr int kMaxReweightingCount = 3;
// The weight of the mean squared deviation from the prior Jacobian: above round-off, and below any
// effect that data can show.
constexpr double kJacobianPenaltyWeight = 1e-10;

// A regressor with n distinct values determines a polynomial of degree n - 1 at most.
int GetMaxExponent(const RowMatrix& regressors, Index column, int max_degree) {
  std::set<double> levels;
  for (Index i = 0; i < regressors.rows() && std::ssize(levels) <= max_degree; ++i) {
    levels.insert(regressors(i, column));
  }
  return std::max(1, static_cast<int>(levels.size()) - 1);
}

}  // namespace

PolynomialRegression::PolynomialRegression(const RowMatrix& regressors, const RowMatrix& responses,
                                           const Vector& weights, const Options& options)
    : standardizer_(Standardizer::FitMoments(regressors)) {
  standardizer_.inverse_scale /= 2;
  const auto identifiable_count =
      static_cast<Index>(ComputeEffectiveSampleSize(weights) / kMinSamplesPerMonomial);
  BuildBasis(regressors, options.max_degree, std::min(kMaxMonomialCount, identifiable_count));
  RowMatrix design(regressors.rows(), monomials_.size());
  for (Index i = 0; i < regressors.rows(); ++i) EvaluateBasis(&regressors(i, 0), &design(i, 0));

  Vector robustness_weights = Vector::Ones(regressors.rows());
  for (int iteration = 0; iteration <= kMaxReweightingCount; ++iteration) {
    Vector normalized_weights = weights.cwiseProduct(robustness_weights);
    normalized_weights /= normalized_weights.sum();
    FitCoefficients(design, responses, normalized_weights, options);
    // A residual of more than six standard deviations is an outlier.
    const Vector variance = residuals_.cwiseAbs2().transpose() * normalized_weights;
    const Vector squared_threshold = 36 * (variance + options.error_floor.cwiseAbs2());
    const Vector outlier_scores =
        (residuals_.cwiseAbs2() * squared_threshold.cwiseInverse().asDiagonal())
            .rowwise()
            .maxCoeff();
    if (outlier_scores.maxCoeff() < 1) break;
    robustness_weights = (1 + outlier_scores.array().square()).inverse();
  }
}

// Adds whole degrees while they fit within `max_monomial_count`. Degree 1 is always added.
void PolynomialRegression::BuildBasis(const RowMatrix& regressors, int max_degree,
                                      Index max_monomial_count) {
  using Exponents = std::vector<int>;
  Exponents max_exponents;
  for (Index j = 0; j < regressors.cols(); ++j) {
    max_exponents.push_back(GetMaxExponent(regressors, j, max_degree));
  }
  std::vector<Exponents> exponents{Exponents(regressors.cols())};
  monomials_.assign(1, {});
  Index first_parent = 0;
  for (int degree = 1; degree <= max_degree; ++degree) {
    const auto exceeds_limit = [&] {
      return degree > 1 && std::ssize(monomials_) > max_monomial_count;
    };
    const Index parent_end = std::ssize(monomials_);
    for (Index parent = first_parent; parent < parent_end && !exceeds_limit(); ++parent) {
      for (Index j = monomials_[parent].regressor; j < regressors.cols(); ++j) {
        if (exponents[parent][j] == max_exponents[j]) continue;
        monomials_.push_back({parent, j});
        exponents.push_back(exponents[parent]);
        ++exponents.back()[j];
      }
    }
    if (exceeds_limit()) break;
    monomial_counts_.push_back(std::ssize(monomials_));
    first_parent = parent_end;
  }
  monomials_.resize(monomial_counts_.back());

  std::map<Exponents, Index> monomial_by_exponents;
  for (Index i = 0; i < monomial_counts_.back(); ++i) {
    monomial_by_exponents[exponents[i]] = i;
    for (Index j = 0; j < regressors.cols(); ++j) {
      if (exponents[i][j] == 0) continue;
      Exponents reduced = exponents[i];
      --reduced[j];
      derivatives_.push_back(
          {i, j, monomial_by_exponents.at(reduced), static_cast<double>(exponents[i][j])});
    }
  }
}

void PolynomialRegression::EvaluateBasis(const double* regressors, double* basis) const {
  basis[0] = 1;
  for (size_t i = 1; i < monomials_.size(); ++i) {
    const auto [parent, j] = monomials_[i];
    basis[i] =
        basis[parent] * (regressors[j] - standardizer_.center[j]) * standardizer_.inverse_scale[j];
  }
}

// Solves the penalized normal equations for each degree, and keeps the best for each response.
void PolynomialRegression::FitCoefficients(const RowMatrix& design, const RowMatrix& responses,
                                           const Vector& weights, const Options& options) {
  const RowMatrix weighted_design = weights.asDiagonal() * design;
  Matrix gram(design.cols(), design.cols());
  gram.triangularView<Eigen::Lower>() = weighted_design.transpose() * design;
  gram.triangularView<Eigen::StrictlyUpper>() = gram.transpose();

  Matrix normal_matrix = gram;
  Matrix moments = weighted_design.transpose() * responses;
  for (const Derivative& left : derivatives_) {
    const double factor = kJacobianPenaltyWeight * left.exponent;
    moments.row(left.monomial) += factor * gram(left.reduced_monomial, 0) /
                                  standardizer_.inverse_scale[left.regressor] *
                                  options.prior_jacobian.col(left.regressor).transpose();
    for (const Derivative& right : derivatives_) {
      if (right.regressor != left.regressor) continue;
      normal_matrix(left.monomial, right.monomial) +=
          factor * right.exponent * gram(left.reduced_monomial, right.reduced_monomial);
    }
  }
  normal_matrix.diagonal() = (1 + 1e-13) * normal_matrix.diagonal().array() + 1e-20;

  const double sample_size = ComputeEffectiveSampleSize(weights);
  Vector min_bic = Vector::Constant(responses.cols(), INFINITY);
  std::vector<int> degrees(responses.cols(), 1);
  coefficients_.setZero(design.cols(), responses.cols());
  residuals_ = responses;
  for (int degree = 1; degree <= std::ssize(monomial_counts_); ++degree) {
    const Index size = monomial_counts_[degree - 1];
    const auto solution =
        SolvePositiveDefinite(normal_matrix.topLeftCorner(size, size), moments.topRows(size));
    if (!solution) break;
    const Matrix errors = responses - design.leftCols(size) * *solution;
    for (Index k = 0; k < responses.cols(); ++k) {
      const double variance = errors.col(k).cwiseAbs2().dot(weights);
      const double bic = sample_size * std::log(variance + std::pow(options.error_floor[k], 2)) +
                         static_cast<double>(size) * std::log(sample_size);
      if (!(bic < min_bic[k])) continue;
      min_bic[k] = bic;
      degrees[k] = degree;
      coefficients_.col(k).head(size) = solution->col(k);
      residuals_.col(k) = errors.col(k);
    }
  }
  degree_ = std::ranges::max(degrees);
}

void PolynomialRegression::EvaluatePolynomial(const double* regressors, Vector& responses,
                                              RowMatrix& jacobian) const {
  Vector basis(monomials_.size());
  EvaluateBasis(regressors, basis.data());
  responses = coefficients_.transpose() * basis;
  jacobian.setZero(responses.size(), standardizer_.center.size());
  for (const auto& [monomial, regressor, reduced_monomial, exponent] : derivatives_) {
    if (monomial >= monomial_counts_[degree_ - 1]) break;
    const double factor =
        exponent * basis[reduced_monomial] * standardizer_.inverse_scale[regressor];
    for (Index k = 0; k < responses.size(); ++k) {
      jacobian(k, regressor) += factor * coefficients_(monomial, k);
    }
  }
}

}  // namespace fpd::control
