// The Hessian of a cost, measured or learnt from its gradients.
#include "problem/noise/observed_curvature.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "kernel/triangle.hpp"
#include "linalg/dense.hpp"
#include "solve/squares/dense_model.hpp"

namespace talweg {
namespace {

// With JᵀJ = L·Lᵀ, the Hessian H is measured by differences of the gradient along the columns of
// L⁻ᵀ. Each is one standard error long, so that L⁻¹·H·L⁻ᵀ is near the identity in any units.
class ObservedCurvature final : public squares::Residuals {
 public:
  explicit ObservedCurvature(std::unique_ptr<squares::Residuals> inner)
      : inner_(std::move(inner)) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    constexpr double least_pivot = 1e-12;
    const std::size_t size = point.size();
    const double cost = inner_->fold(point, Fold::gram, triangle);
    linalg::Matrix factor(size, size);
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = 0; j <= i; ++j) factor(i, j) = triangle[packed(j, i)];
    }
    std::optional<linalg::Matrix> ratio;
    if (linalg::factor_cholesky(factor, least_pivot)) ratio = whitened_hessian(point, factor);
    if (!ratio || !linalg::factor_cholesky(*ratio, least_pivot))
      return inner_->fold(point, kind, triangle);
    // The Hessian is CᵀC, where Cᵀ is the product of the two factors.
    linalg::Matrix rows(size, size + 1);
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t k = 0; k <= i; ++k) {
        for (std::size_t j = 0; j <= k; ++j) rows(j, i) += factor(i, k) * (*ratio)(k, j);
      }
    }
    fold_stored(kind, rows.values.data(), size, size + 1, size + 1, 1, triangle);
    return cost;
  }

  [[nodiscard]] double resolution() const override { return inner_->resolution(); }

 private:
  std::optional<linalg::Matrix> whitened_hessian(std::span<const double> point,
                                                 const linalg::Matrix& factor) {
    constexpr double share_of_error = 1e-4;
    const std::size_t size = point.size();
    // A gradient that is itself from differences needs central ones.
    const Fold kind = resolution() < squares::resolution_of_differences ? Fold::edges : Fold::qr;
    squares::DenseModel here(*inner_, size);
    squares::DenseModel there(*inner_, size);
    here.evaluate(point, kind);
    linalg::Matrix hessian = linalg::Matrix::identity(size);
    std::vector<double> moved(size);
    for (std::size_t k = 0; k < size; ++k) {
      const std::span<double> row = hessian[k];
      linalg::solve_upper(factor, row);
      const auto reaches = [&](double step) {
        linalg::move_along(point, step, row, moved);
        return !std::isnan(there.evaluate(moved, kind));
      };
      // At the edge of the domain only one side has a cost.
      const double step = reaches(share_of_error) ? share_of_error : -share_of_error;
      if (step < 0 && !reaches(step)) return {};
      for (int i = 0; i < here.size(); ++i) row[i] = (there.gradient(i) - here.gradient(i)) / step;
      linalg::solve_lower(factor, row);
    }
    hessian.symmetrize();
    return hessian;
  }

  std::unique_ptr<squares::Residuals> inner_;
};

// Adds a correction to JᵀJ, which the BFGS formula keeps true to the last step (Dennis, Martínez
// and Tapia, 1989).
class LearntCurvature final : public squares::Residuals {
 public:
  explicit LearntCurvature(std::unique_ptr<squares::Residuals> inner) : inner_(std::move(inner)) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    const double cost = inner_->fold(point, kind, triangle);
    if (kind == Fold::qr || !std::isfinite(cost)) return cost;
    const std::span<double> gram = triangle.first(triangle_size(point.size()));
    const std::span<const double> gradient = triangle.subspan(gram.size(), point.size());
    correction_.resize(gram.size());
    if (kind == Fold::gram && cost < lowest_) {
      if (!point_.empty()) learn(point, gram, gradient, lowest_ - cost);
      point_.assign(point.begin(), point.end());
      gradient_.assign(gradient.begin(), gradient.end());
      lowest_ = cost;
    }
    linalg::move_along(gram, 1, correction_, gram);
    return cost;
  }

  [[nodiscard]] bool folds_edges() const override { return inner_->folds_edges(); }
  [[nodiscard]] double resolution() const override { return inner_->resolution(); }

 private:
  // Turns `point_` and `gradient_` into the step and the gradient's change over it.
  void learn(linalg::In point, linalg::In gram, linalg::In gradient, double fall) {
    // Over a step of more than a standard error or so, the Hessian changes as much as JᵀJ errs.
    constexpr double most_fall = 2;
    constexpr double least_square = 1e-14;  // Of a step that shows more than rounding.
    constexpr double least_ratio = 0.05;    // Of the curvature found to that expected.
    if (fall > most_fall) {
      std::ranges::fill(correction_, 0.0);
      return;
    }
    const linalg::Out step = point_;
    const linalg::Out change = gradient_;
    linalg::subtract(point, step, step);
    linalg::subtract(gradient, change, change);
    std::vector<double> expected(step.size());
    for (std::size_t i = 0; i < step.size(); ++i) {
      for (std::size_t j = 0; j < step.size(); ++j) {
        const auto entry = packed(std::min(i, j), std::max(i, j));
        expected[i] += (gram[entry] + correction_[entry]) * step[j];
      }
    }
    const double square = linalg::dot(step, expected);
    const double found = linalg::dot(step, change);
    if (!(square > least_square && found > least_ratio * square)) return;
    for (std::size_t j = 0; j < step.size(); ++j) {
      for (std::size_t i = 0; i <= j; ++i) {
        correction_[packed(i, j)] +=
            change[i] * change[j] / found - expected[i] * expected[j] / square;
      }
    }
  }

  std::unique_ptr<squares::Residuals> inner_;
  std::vector<double> correction_;
  /// At the lowest cost so far.
  std::vector<double> point_;
  std::vector<double> gradient_;
  double lowest_ = infinity;
};

}  // namespace

std::unique_ptr<squares::Residuals> with_learnt_curvature(
    std::unique_ptr<squares::Residuals> residuals) {
  return std::make_unique<LearntCurvature>(std::move(residuals));
}

std::unique_ptr<squares::Residuals> with_observed_curvature(
    std::unique_ptr<squares::Residuals> residuals) {
  return std::make_unique<ObservedCurvature>(std::move(residuals));
}

}  // namespace talweg
