// The dense linear model of the residuals at a point, held as a Gram matrix or as a QR factor.
#include "solve/squares/dense_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "eval/wide_triangle.hpp"
#include "linalg/pivoted_qr.hpp"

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

// Linear residuals that are zero.
class GivenRows final : public Residuals {
 public:
  GivenRows(std::span<const double> rows, double resolution)
      : rows_(rows), resolution_(resolution) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    const std::size_t width = point.size();
    if (width > 0) {
      fold_stored(kind, rows_.data(), rows_.size() / width, width, width, 1,
                  triangle.first(triangle_size(width)));
    }
    return 0;
  }
  [[nodiscard]] double resolution() const override { return resolution_; }

 private:
  std::span<const double> rows_;
  double resolution_;
};

}  // namespace

std::unique_ptr<LinearModel> Residuals::make_model(std::size_t size) {
  return std::make_unique<DenseModel>(*this, size);
}

Determination determine_at(CostFunction& evaluator, std::span<const double> point,
                           std::span<const char> held) {
  const std::unique_ptr<LinearModel> model = evaluator.make_model(point.size());
  if (std::isnan(model->evaluate(point, Fold::qr))) return {};
  std::vector<char> zero(point.size());
  for (int i = 0; i < model->size(); ++i) {
    zero[i] = model->diagonal(i) > 0 ? 0 : 1;
    if (!held.empty() && held[i] != 0) zero[i] = held[i];
  }
  return model->determine(zero);
}

Determination determine_from_rows(std::span<const double> rows, std::size_t width,
                                  double resolution, std::span<const char> held) {
  GivenRows given(rows, resolution);
  return determine_at(given, std::vector<double>(width), held);
}

DenseModel::DenseModel(Residuals& residuals, std::size_t size)
    : LinearModel(size, 2 * triangle_size(size + 1)), residuals_(residuals) {}

GramModel<double, int, double*> DenseModel::gram() {
  constexpr double least_pivot = 1e-14;
  return {size(), folded().data(), work().data(), least_pivot};
}

double DenseModel::evaluate(std::span<const double> point, Fold kind) {
  kind_ = kind == Fold::edges && !residuals_.folds_edges() ? Fold::gram : kind;
  return read_edges(residuals_.fold(point, kind_, folded()));
}

double DenseModel::evaluate_by_secant(std::span<const double> point, Fold kind) {
  kind_ = kind;
  return read_edges(residuals_.fold_by_secant(point, kind, folded()));
}

double DenseModel::read_edges(double cost) {
  double* const entries = folded().data();
  const double* const residual = entries + triangle_size(size());
  const bool factored = kind_ == Fold::qr;
  bool finite = std::isfinite(cost) && std::isfinite(residual[size()]);
  for (int i = 0; i < size(); ++i) {
    double* const column = entries + triangle_size(i);
    const double square =
        factored ? std::inner_product(column, column + i + 1, column, 0.0) : column[i];
    gradients()[i] =
        factored ? std::inner_product(column, column + i + 1, residual, 0.0) : residual[i];
    diagonals()[i] = square < least_column_square ? 0 : square;
    if (!factored) column[i] = diagonal(i);
    finite = finite && std::isfinite(square);
  }
  if (!finite) std::ranges::fill(diagonals(), unknown);
  return finite ? cost : unknown;
}

double DenseModel::solve(std::span<const double> penalty, std::span<double> step) {
  if (kind_ == Fold::qr)
    return linalg::solve_with_factor(folded(), penalty, residuals_.resolution(), step);
  if (size() < WideTriangle::fewest_columns) return solve_small<8>(gram(), penalty, step);
  GramModel<double, int, WideTriangle> wide = {
      size(), {gram().gram}, {gram().work}, gram().least_pivot};
  return wide.solve(penalty, step);
}

double DenseModel::decrease(std::span<const double> step) {
  if (kind_ != Fold::qr) return gram().decrease(step);
  double total = 0;
  for (int i = 0; i < size(); ++i) {
    double change = 0;
    for (int j = i; j < size(); ++j) change += folded()[packed(i, j)] * step[j];
    total -= change * (2 * folded()[packed(i, size())] + change);
  }
  return total;
}

Determination DenseModel::determine(std::span<const char> held) {
  const double resolution = residuals_.resolution();
  Determination found = LinearModel::determine(held);
  if (kind_ == Fold::gram) {
    whiten_gram(found, held);
  } else {
    found.rank =
        linalg::invert_factor(folded(), held, resolution, found.whitening, found.null_directions);
  }
  const std::span<double> variances = work().first(size());
  std::ranges::fill(variances, 0.0);
  for (std::size_t k = 0; k < found.rank; ++k) {
    for (int i = 0; i < size(); ++i) variances[i] += std::pow(found.whitening[k * size() + i], 2);
  }
  for (int i = 0; i < size(); ++i) {
    found.inflation = std::max(found.inflation, variances[i] * diagonal(i));
    if (held[i] == 0 || held[i] == held_by_bounds) continue;
    found.null_directions.resize(found.null_directions.size() + size());
    found.null_directions.end()[i - size()] = 1 / found.column_norms[i];
  }
  // A null direction is known to about the resolution times the condition number.
  found.null_threshold = std::clamp(resolution * std::sqrt(found.inflation), 1e-7, 1e-2);
  return found;
}

void DenseModel::whiten_gram(Determination& found, std::span<const char> held) {
  const std::span<double> factors = work();
  std::ranges::copy(folded(), factors.begin());
  for (int i = 0; i < size(); ++i) {
    if (held[i] != 0) factors[packed(i, i)] = 0;
  }
  const auto invert = [&](auto matrix) {
    found.inflation = 1 / factorize(size(), matrix, gram().least_pivot);
    invert_unit_factor<double>(size(), matrix);
  };
  size() < WideTriangle::fewest_columns ? invert(factors) : invert(WideTriangle{factors.data()});
  found.rank = 0;
  found.whitening.resize(static_cast<std::size_t>(size()) * size());
  for (int j = 0; j < size(); ++j) {
    const double deviation = std::sqrt(factors[packed(j, j)]);
    if (deviation == 0) continue;
    double* column = &found.whitening[found.rank++ * size()];
    for (int i = 0; i < j; ++i) column[i] = factors[packed(i, j)] * deviation;
    column[j] = deviation;
  }
}

}  // namespace talweg::squares
