// With JᵀJ = L·Lᵀ, the Hessian H is measured by differences of the gradient along the columns of
// L⁻ᵀ. Each is one standard error long, so that L⁻¹·H·L⁻ᵀ is near the identity in any units.
#include "problem/noise/observed_curvature.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "kernel/triangle.hpp"
#include "linalg/dense.hpp"
#include "solve/squares/dense_model.hpp"

namespace talweg {
namespace {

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

}  // namespace

std::unique_ptr<squares::Residuals> with_observed_curvature(
    std::unique_ptr<squares::Residuals> residuals) {
  return std::make_unique<ObservedCurvature>(std::move(residuals));
}

}  // namespace talweg
