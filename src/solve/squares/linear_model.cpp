// The dense linear model of the residuals at a point, held as a Gram matrix or as a QR factor.
#include "solve/squares/linear_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "eval/wide_triangle.hpp"
#include "solve/squares/pivoted_qr.hpp"

namespace talweg::squares {
namespace {

// With its size known when compiling, a small solve is unrolled and stays in registers.
template <int size>
[[gnu::flatten]] double solve_small(GramModel<double, int, double*> model,
                                    std::span<const double> penalty, std::span<double> step) {
  if constexpr (size == 0) {
    return model.solve(penalty, step);
  } else {
    if (model.count != size) return solve_small<size - 1>(model, penalty, step);
    std::array<double, triangle_size(size)> work;
    std::array<double, size> found;
    GramModel<double, std::integral_constant<int, size>, double*> fixed = {
        {}, model.gram, work.data(), model.least_pivot};
    const double weakest = fixed.solve(penalty, found);
    std::ranges::copy(found, step.begin());
    return weakest;
  }
}

}  // namespace

LinearModel::LinearModel(std::size_t size)
    : size_(static_cast<int>(size)), memory_(3 * triangle_size(size + 1)) {}

GramModel<double, int, double*> LinearModel::gram() {
  return {size_, triangle(0).data(), triangle(1).data(), 1e-14};
}

double LinearModel::evaluate(Residuals& residuals, std::span<const double> point, Fold kind) {
  kind_ = kind;
  resolution_ = residuals.resolution();
  const double cost = residuals.fold(point, kind, kind == Fold::qr ? factor() : triangle(0));
  for (int i = 0; i <= size_; ++i) {
    if (kind == Fold::qr) {
      const double* column = &factor()[triangle_size(i)];
      memory_[packed(i, i)] = std::inner_product(column, column + i + 1, column, 0.0);
      memory_[packed(i, size_)] =
          std::inner_product(column, column + i + 1, &factor()[triangle_size(size_)], 0.0);
    }
    if (!std::isfinite(diagonal(i))) return unknown;
    // A column whose squares underflow has no usable direction.
    if (diagonal(i) < 1e-290) memory_[packed(i, i)] = 0;
  }
  return std::isfinite(cost) ? cost : unknown;
}

double LinearModel::solve(std::span<const double> penalty, std::span<double> step) {
  if (kind_ == Fold::qr) return solve_with_factor(factor(), penalty, resolution_, step);
  if (size_ < WideTriangle::fewest_columns) return solve_small<8>(gram(), penalty, step);
  GramModel<double, int, WideTriangle> wide = {
      size_, {gram().gram}, {gram().work}, gram().least_pivot};
  return wide.solve(penalty, step);
}

double LinearModel::decrease(std::span<const double> step) {
  if (kind_ == Fold::gram) return gram().decrease(step);
  double total = 0;
  for (int i = 0; i < size_; ++i) {
    double change = 0;
    for (int j = i; j < size_; ++j) change += factor()[packed(i, j)] * step[j];
    total -= change * (2 * factor()[packed(i, size_)] + change);
  }
  return total;
}

Determination LinearModel::determine(std::span<const char> dead) {
  Determination found;
  found.column_norms.resize(size_);
  for (int i = 0; i < size_; ++i)
    found.column_norms[i] = diagonal(i) > 0 ? std::sqrt(diagonal(i)) : 1;
  if (kind_ == Fold::gram) {
    whiten_gram(found, dead);
  } else {
    whiten_factor(factor(), dead, resolution_, found);
  }
  const std::span<double> variances = triangle(1).first(size_);
  std::ranges::fill(variances, 0.0);
  for (std::size_t k = 0; k < found.rank; ++k) {
    for (int i = 0; i < size_; ++i) variances[i] += std::pow(found.whitening[k * size_ + i], 2);
  }
  for (int i = 0; i < size_; ++i) {
    found.inflation = std::max(found.inflation, variances[i] * diagonal(i));
    if (dead[i] == 0) continue;
    found.null_directions.resize(found.null_directions.size() + size_);
    found.null_directions.end()[i - size_] = 1 / found.column_norms[i];
  }
  found.null_threshold = std::clamp(resolution_ * std::sqrt(found.inflation), 1e-7, 1e-2);
  return found;
}

void LinearModel::whiten_gram(Determination& found, std::span<const char> dead) {
  const std::span<double> factors = triangle(1);
  std::ranges::copy(triangle(0), factors.begin());
  for (int i = 0; i < size_; ++i) {
    if (dead[i] != 0) factors[packed(i, i)] = 0;
  }
  const auto invert = [&](auto matrix) {
    found.inflation = 1 / factorize(size_, matrix, gram().least_pivot);
    invert_unit_factor<double>(size_, matrix);
  };
  size_ < WideTriangle::fewest_columns ? invert(factors) : invert(WideTriangle{factors.data()});
  found.whitening.resize(static_cast<std::size_t>(size_) * size_);
  for (int j = 0; j < size_; ++j) {
    const double deviation = std::sqrt(factors[packed(j, j)]);
    if (deviation == 0) continue;
    double* column = &found.whitening[found.rank++ * size_];
    for (int i = 0; i < j; ++i) column[i] = factors[packed(i, j)] * deviation;
    column[j] = deviation;
  }
}

bool Determination::determines(std::span<const double> gradient) const {
  const std::size_t size = gradient.size();
  double length = 0;
  for (std::size_t i = 0; i < size; ++i) length = std::hypot(length, gradient[i] / column_norms[i]);
  for (std::size_t first = 0; first < null_directions.size(); first += size) {
    const double change =
        std::inner_product(gradient.begin(), gradient.end(), &null_directions[first], 0.0);
    if (!(std::abs(change) <= null_threshold * length)) return false;
  }
  return true;
}

bool Determination::determines_parameter(std::size_t index) const {
  for (std::size_t at = index; at < null_directions.size(); at += column_norms.size()) {
    if (std::abs(null_directions[at]) * column_norms[index] > null_threshold) return false;
  }
  return true;
}

}  // namespace talweg::squares
