// The dense linear model of the residuals at a point, held as a Gram matrix or as a QR factor.
#pragma once

#include <span>

#include "kernel/lm.hpp"
#include "solve/squares/problem.hpp"

namespace talweg::squares {

class DenseModel final : public LinearModel {
 public:
  DenseModel(Residuals& residuals, std::size_t size);

  double evaluate(std::span<const double> point, Fold kind) override;
  double evaluate_by_secant(std::span<const double> point, Fold kind) override;
  double solve(std::span<const double> penalty, std::span<double> step) override;
  [[nodiscard]] double decrease(std::span<const double> step) override;
  [[nodiscard]] Determination determine(std::span<const char> held) override;

  /// The packed triangle of [J r].
  [[nodiscard]] std::span<double> folded() { return {room(), length()}; }

 private:
  [[nodiscard]] std::size_t length() const { return triangle_size(size() + 1); }
  [[nodiscard]] std::span<double> work() { return {room() + length(), length()}; }
  [[nodiscard]] GramModel<double, int, double*> gram();
  double read_edges(double cost);
  void whiten_gram(Determination& found, std::span<const char> held);

  Residuals& residuals_;
};

/// With no verdict on the point. A column of zeros is undetermined. Empty if the residuals are not
/// finite.
[[nodiscard]] Determination determine_at(CostFunction& evaluator, std::span<const double> point,
                                         std::span<const char> held = {});

/// The same for rows of a Jacobian that are in memory, each `width` long.
[[nodiscard]] Determination determine_from_rows(std::span<const double> rows, std::size_t width,
                                                double resolution, std::span<const char> held = {});

}  // namespace talweg::squares
