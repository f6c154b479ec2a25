// The linear model of a Jacobian that is too large for a dense factor. It solves the normal
// equations by conjugate gradients. With their sparse factor as the preconditioner that takes one
// step, or a few where rounding has spoilt the factor. If the factor costs too much, or the
// Jacobian is known only by its products, the preconditioner is the diagonal.
#include "solve/sparse/sparse_model.hpp"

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

class SparseModel final : public squares::LinearModel {
 public:
  SparseModel(Tracker& tracker, SharedFactor& factor, double resolution)
      : LinearModel(tracker.here().x.size()),
        tracker_(tracker),
        factor_(factor),
        resolution_(resolution) {}

  double evaluate(In point, Fold kind) override {
    kind_ = kind;
    evaluation_ = ++factor_.evaluations;
    std::ranges::fill(diagonals(), unknown);
    cost_ = tracker_.move_to(point);
    if (std::isnan(cost_)) return unknown;
    tracker_.take_jacobian(kind == Fold::qr, jacobian_);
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
    solve_normal(penalty, product, reduction, std::pow(epsilon, 2) * scaled_square(direction),
                 shortest);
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

  // Returns whether the shared factor is now that of this model. A shift at the resolution keeps it
  // definite, and keeps the gradient's own error from asking for a long step in a null direction.
  bool factor_with(In penalty) {
    if (std::exchange(factor_.formed, evaluation_) != evaluation_) {
      factor_.affordable = factor_.normal.form(jacobian_, weights_);
      factor_.shifts.clear();
    }
    if (!factor_.affordable) return false;
    Vector shifts(size());
    for (int j = 0; j < size(); ++j) {
      const bool held = penalty[j] < 0 || diagonal(j) == 0;
      shifts[j] = held ? -1 : std::max(penalty[j], 10 * resolution_ * diagonal(j));
    }
    if (shifts != factor_.shifts)
      factor_.shifts = factor_.normal.factor(shifts) ? std::move(shifts) : Vector();
    return !factor_.shifts.empty();
  }

  // `floor` is the squared error of the right side, relative to the diagonal.
  double solve_normal(In penalty, Vector right_side, double reduction, double floor, Out solution) {
    Vector inverse(size());
    for (int j = 0; j < size(); ++j)
      inverse[j] = penalty[j] < 0 || diagonal(j) == 0 ? 0 : 1 / (diagonal(j) + penalty[j]);
    const bool factored = factor_with(penalty);
    bool above_floor = true;
    ConjugateGradients solver(std::move(right_side), [&](In v, Out scaled) {
      std::ranges::transform(v, inverse, scaled.begin(), std::multiplies());
      above_floor = dot(v, scaled) > floor;
      if (factored) factor_.normal.solve(v, scaled);
    });
    const double goal = reduction * solver.left();
    const double least = factored ? 10 * resolution_ * resolution_ : least_curvature;
    double weakest = 1;
    for (int round = 0;
         solver.left() > goal && above_floor && round < 4 * size() + 20 && !interrupted();
         ++round) {
      normal_times(solver.direction, solver.product);
      for (int j = 0; j < size(); ++j)
        solver.product[j] += std::max(penalty[j], 0.0) * solver.direction[j];
      const double curvature = solver.curvature() / scaled_square(solver.direction);
      if (!(curvature > least)) break;
      weakest = std::min(weakest, curvature);
      solver.advance();
    }
    copy(solver.solution, solution);
    return weakest;
  }

  Tracker& tracker_;
  SharedFactor& factor_;
  std::size_t evaluation_ = 0;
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

std::unique_ptr<squares::LinearModel> make_sparse_model(Tracker& tracker, SharedFactor& factor,
                                                        double resolution) {
  return std::make_unique<SparseModel>(tracker, factor, resolution);
}

}  // namespace talweg::sparse
