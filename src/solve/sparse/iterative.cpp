// The linear model of a Jacobian that is too large to factor. It solves by conjugate gradients on
// the normal equations, scaled by their diagonal.
#include "solve/sparse/iterative.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "core/random.hpp"
#include "linalg/conjugate_gradients.hpp"

namespace talweg::sparse {
namespace {

// Curvatures relative to the diagonal: below the first, products are rounding error, and below the
// second a direction is null.
constexpr double least_curvature = 1e-15;
constexpr double null_curvature = 1e-13;

class IterativeModel final : public squares::LinearModel {
 public:
  IterativeModel(Tracker& tracker, double resolution)
      : LinearModel(tracker.here().x.size()), tracker_(tracker), resolution_(resolution) {}

  double evaluate(In point, Fold kind) override {
    kind_ = kind;
    std::ranges::fill(diagonals(), unknown);
    cost_ = tracker_.move_to(point);
    if (std::isnan(cost_)) return unknown;
    jacobian_ = tracker_.jacobian(kind == Fold::qr);
    weights_.assign(tracker_.weights().begin(), tracker_.weights().end());
    image_ = tracker_.here().residuals;
    weighted_transposed_times(gradients());
    jacobian_.column_squares(weights_, diagonals());
    return all_finite(diagonals()) ? cost_ : unknown;
  }

  // The weakest curvature that the iterations meet stands for the weakest pivot. They stop at the
  // gradient's own error, which along a null direction would otherwise ask for a long step.
  double solve(In penalty, Out step) override {
    constexpr double reduction = 1e-12;
    Vector downhill(size());
    for (int j = 0; j < size(); ++j) downhill[j] = -gradient(j);
    const double error = std::pow(10 * resolution_, 2) * cost_;
    return solve_normal(penalty, std::move(downhill), reduction, error, step);
  }

  double decrease(In step) override {
    jacobian_.times(step, image_);
    for (std::size_t i = 0; i < image_.size(); ++i) image_[i] *= weights_[i];
    return -2 * dot(gradients(), step) - dot(image_, image_);
  }

  // A random step, less the shortest one that changes the residuals as it does, is a random null
  // direction if there are any. It moves every parameter that is undetermined.
  squares::Determination determine(std::span<const char> held) override {
    constexpr double reduction = 1e-22;
    constexpr double least_share = 1e-4;
    squares::Determination found = LinearModel::determine(held);
    Random random(0);
    Vector penalty(size());
    Vector direction(size());
    free_.clear();
    for (int j = 0; j < size(); ++j) {
      penalty[j] = held[j] != 0 ? -1 : 0;
      if (held[j] == 0) free_.push_back(j);
    }
    for (const int j : free_) direction[j] = random.normal() / found.column_norms[j];
    Vector product(size());
    Vector shortest(size());
    normal_times(direction, product);
    solve_normal(penalty, product, reduction, 0, shortest);
    subtract(direction, shortest, direction);
    normal_times(direction, product);
    const double length = scaled_square(direction);
    if (length > least_share && dot(direction, product) < null_curvature * length) {
      multiply(direction, 1 / std::sqrt(length));
      --found.rank;
    } else {
      std::ranges::fill(direction, 0.0);
    }
    if (found.rank == held.size()) return found;
    for (int j = 0; j < size(); ++j) direction[j] += held[j] / found.column_norms[j];
    found.null_directions = std::move(direction);
    found.null_threshold = least_share / std::sqrt(size());
    return found;
  }

  void whiten(const squares::Determination& found, In u, Out step) const override {
    std::ranges::fill(step, 0.0);
    for (std::size_t k = 0; k < u.size(); ++k) step[free_[k]] = u[k] / found.column_norms[free_[k]];
  }

  void whiten_gradient(const squares::Determination& found, In slopes, Out u) const override {
    for (std::size_t k = 0; k < u.size(); ++k)
      u[k] = slopes[free_[k]] / found.column_norms[free_[k]];
  }

 private:
  void weighted_transposed_times(Out product) {
    for (std::size_t i = 0; i < image_.size(); ++i) image_[i] *= weights_[i] * weights_[i];
    jacobian_.transposed_times(image_, product);
  }

  void normal_times(In v, Out product) {
    jacobian_.times(v, image_);
    weighted_transposed_times(product);
  }

  [[nodiscard]] double scaled_square(In v) const {
    double total = 0;
    for (int j = 0; j < size(); ++j) total += diagonal(j) * v[j] * v[j];
    return total;
  }

  double solve_normal(In penalty, Vector right_side, double reduction, double floor, Out solution) {
    Vector inverse(size());
    for (int j = 0; j < size(); ++j)
      inverse[j] = penalty[j] < 0 || diagonal(j) == 0 ? 0 : 1 / (diagonal(j) + penalty[j]);
    ConjugateGradients solver(std::move(right_side), [&](In v, Out scaled) {
      std::ranges::transform(v, inverse, scaled.begin(), std::multiplies());
    });
    const double goal = std::max(reduction * solver.left(), floor);
    double weakest = 1;
    for (int round = 0; solver.left() > goal && round < 4 * size() + 20 && !interrupted();
         ++round) {
      normal_times(solver.direction, solver.product);
      for (int j = 0; j < size(); ++j)
        solver.product[j] += std::max(penalty[j], 0.0) * solver.direction[j];
      const double curvature = solver.curvature() / scaled_square(solver.direction);
      if (!(curvature > least_curvature)) break;
      weakest = std::min(weakest, curvature);
      solver.advance();
    }
    copy(solver.solution, solution);
    return weakest;
  }

  Tracker& tracker_;
  double resolution_;
  double cost_ = unknown;
  Jacobian jacobian_;
  Vector weights_;
  /// Room for a vector as long as the residuals.
  Vector image_;
  /// The parameters that the last `determine` did not hold.
  std::vector<int> free_;
};

}  // namespace

std::unique_ptr<squares::LinearModel> make_iterative_model(Tracker& tracker, double resolution) {
  return std::make_unique<IterativeModel>(tracker, resolution);
}

}  // namespace talweg::sparse
