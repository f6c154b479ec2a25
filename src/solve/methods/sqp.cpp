// Sequential quadratic programming (Nocedal and Wright, chapter 18): each step solves a convex
// model under the linearized constraints, and is cut back until an l1 merit function falls. Steps
// are measured in the variables' own lengths, so units do not matter.
#include "solve/methods/stepper.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

// Relative to the diagonal, a smaller pivot is rounding error.
constexpr double least_pivot = 1e-14;
// A variable's length follows its size, but is remembered within this factor of its first one.
constexpr double length_range = 1e3;
// Levenberg's damping falls tenfold after a full step, and rises after one that was cut back.
constexpr Interval damping_range{1e-14, 1e2};
constexpr double damping_after_cut = 1e-4;

class Sqp final : public Stepper {
 public:
  explicit Sqp(const Task& task) : task_(task), count_(task.limits.size()) {}

  bool advance(const Point& from, Point& to) override {
    if (lengths_.empty() && !begin(from)) return false;
    if (negligible_steps_ > 4) return false;
    for (std::size_t i = 0; i < lengths_.size(); ++i) {
      lengths_[i] =
          std::max(std::abs(from.x[i]), std::min(lengths_[i], length_range * typical_[i]));
    }
    pose(from);
    const std::optional<QuadraticSolution> solution = solve_relaxed();
    return solution && search(from, *solution, to);
  }

  void restart() override { lengths_.clear(); }
  [[nodiscard]] bool descends() const override { return false; }
  [[nodiscard]] std::optional<double> stationarity() const override { return stationarity_; }

 private:
  // A variable that starts at or near zero takes its length from its effect on the others.
  bool begin(const Point& at) {
    if (!here_.update(task_, at.x)) return false;
    const std::size_t size = at.x.size();
    double variation = 0;
    for (std::size_t i = 0; i < size; ++i) variation += std::abs(at.gradient[i] * at.x[i]);
    lengths_.resize(size);
    for (std::size_t i = 0; i < size; ++i) {
      double effect = here_.leverage(i, at.x, task_.limits);
      if (effect == 0 && at.gradient[i] != 0) effect = variation / std::abs(at.gradient[i]);
      effect = std::min(effect, task_.box[i].upper - task_.box[i].lower);
      const double own = std::abs(at.x[i]);
      const double hint = own == 0 ? effect : own < 1e-6 * effect ? std::min(effect, 1.0) : 0;
      lengths_[i] = magnitude(std::max(own, hint));
    }
    typical_ = lengths_;
    multipliers_.assign(count_, 0);
    weights_.assign(count_, 0);
    duals_.clear();
    estimate_ = {};
    damping_ = 0.1;
    negligible_steps_ = 0;
    return true;
  }

  void pose(const Point& at) {
    const std::size_t size = at.x.size();
    limits_ = here_.on_steps(task_, at.x, lengths_, norms_);
    duals_.resize(norms_.size());
    slope_.resize(size);
    for (std::size_t i = 0; i < size; ++i) {
      slope_[i] = std::abs(at.gradient[i]) < huge_slope ? at.gradient[i] * lengths_[i] : 0;
    }
    model_ =
        task_.structure.exact_hessian ? lagrangian_hessian(task_, at.x, multipliers_) : estimate_;
    if (model_.rows == 0) model_.reset(size, size);
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = 0; j < size; ++j) model_(i, j) *= lengths_[i] * lengths_[j];
    }
    unit_ = largest(slope_) > 0 ? largest(slope_) : magnitude(largest(model_.values));
    for (std::size_t i = 0; i < size; ++i) {
      if (std::abs(at.gradient[i]) >= huge_slope)
        slope_[i] = std::copysign(1e6 * unit_, at.gradient[i]);
    }
  }

  // Makes the model convex without changing it along the active constraints: first by a penalty
  // across them, and only then by reflecting what negative curvature is left.
  bool convexify() {
    const double size = std::max(unit_, largest(model_.values));
    for (const double weight : {size, 1e2 * size, 1e4 * size}) {
      factor_ = penalized(weight);
      if (factor_cholesky(factor_, least_pivot)) return true;
    }
    const Spectrum spectrum = spectrum_of(penalized(10 * size));
    const double least = 1e-10 * largest(spectrum.values) + damping_ * unit_;
    factor_.reset(model_.rows, model_.rows);
    for (std::size_t k = 0; k < model_.rows; ++k) {
      const double curvature = std::max(std::abs(spectrum.values[k]), least);
      factor_.add_outer(curvature, spectrum.vectors[k], spectrum.vectors[k]);
    }
    return factor_cholesky(factor_, 0);
  }

  // Adds weight/2 (a'p - limit)^2 for each active row, which is zero while it stays active.
  Matrix penalized(double weight) {
    Matrix matrix = model_;
    penalized_slope_ = slope_;
    for (std::size_t j = 0; j < duals_.size(); ++j) {
      const Interval limits = limits_.limits[j];
      if (duals_[j] == 0 && limits.lower != limits.upper) continue;
      matrix.add_outer(weight, limits_.rows[j], limits_.rows[j]);
      const double target = duals_[j] > 0 ? limits.upper : limits.lower;
      move_along(penalized_slope_, -weight * target, limits_.rows[j], penalized_slope_);
    }
    for (std::size_t i = 0; i < matrix.rows; ++i) matrix(i, i) += damping_ * unit_;
    return matrix;
  }

  // Far from feasible, the linearized constraints may contradict each other or ask for a huge step.
  // Then only a share of each violation is to be removed.
  std::optional<QuadraticSolution> solve_relaxed() {
    constexpr double longest = 1e3;
    constexpr double least_share = 1e-4;
    for (share_ = 1; share_ > least_share && convexify(); share_ /= 8) {
      std::optional<QuadraticSolution> solution =
          solve_quadratic(factor_, penalized_slope_, limits_);
      if (solution && (largest(solution->step) < longest || total_violation(here_.values) == 0)) {
        return solution;
      }
      for (Interval& limits : limits_.limits) {
        const double kept = excess(0, limits) * (1 - 1.0 / 8);
        limits = {limits.lower + kept, limits.upper + kept};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] double total_violation(In values, bool weighted = false) const {
    double sum = 0;
    for (std::size_t j = 0; j < count_; ++j) {
      sum +=
          (weighted ? weights_[j] : 1 / norms_[j]) * std::abs(excess(values[j], task_.limits[j]));
    }
    return sum;
  }

  // Powell's rule: a weight follows its multiplier up at once, and down slowly. Returns the
  // rounding error in the merit function.
  double update_weights(const Point& at, const QuadraticSolution& solution) {
    double noise = 16 * task_.objective.precision * std::abs(at.value);
    for (std::size_t j = 0; j < count_; ++j) {
      const double needed = (1.5 * std::abs(solution.multipliers[j]) + 1e-6 * unit_) / norms_[j];
      weights_[j] = std::max(needed, (weights_[j] + needed) / 2);
      noise += weights_[j] * rounding_in(here_.size(j, at.x) + std::abs(here_.values[j]));
    }
    return noise;
  }

  void place(const Point& from, const QuadraticSolution& solution, double share, Out x) const {
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] = from.x[i] + share * solution.step[i] * lengths_[i];
      const double dual = task_.box.open() || share < 1 ? 0 : solution.multipliers[count_ + i];
      if (dual != 0) x[i] = dual > 0 ? task_.box[i].upper : task_.box[i].lower;
    }
    task_.box.clamp(x);
  }

  // Whether the merit function is that low at a point. Differences are spent only where it is.
  bool reaches(double merit, Point& point) {
    const auto low = [&] { return point.value + total_violation(there_.values, true) <= merit; };
    if (!task_.structure.exact_gradient) {
      point.value = task_.objective.value(point.x);
      there_.values.resize(count_);
      task_.constraints->values(point.x, there_.values);
      if (!low()) return false;
    }
    const bool usable = task_.evaluate(point) || point.value == -infinity;
    return there_.update(task_, point.x) && usable && low();
  }

  bool search(const Point& from, const QuadraticSolution& solution, Point& to) {
    const double noise = update_weights(from, solution);
    const double merit = from.value + total_violation(here_.values, true);
    const double predicted = dot(slope_, solution.step) - share_ * (merit - from.value);
    const bool negligible = std::abs(predicted) <= 4 * noise;
    if (!negligible && predicted > 0) return false;
    double share = std::min(1.0, 10 / largest(solution.step));
    for (int cuts = 0; cuts < (negligible ? 1 : 20); ++cuts, share *= 0.4) {
      place(from, solution, share, to.x);
      if (to.x == from.x) break;
      if (!reaches(merit + sufficient_decrease * share * predicted + (negligible ? 4 : 1) * noise,
                   to))
        continue;
      negligible_steps_ = negligible ? negligible_steps_ + 1 : 0;
      accept(from, solution, cuts, to);
      return true;
    }
    return false;
  }

  void accept(const Point& from, const QuadraticSolution& solution, int cuts, Point& to) {
    damping_ = cuts == 0 ? damping_ / 10 : std::max(damping_, damping_after_cut) * 3 * cuts;
    damping_ = std::clamp(damping_, damping_range.lower, damping_range.upper);
    duals_ = solution.multipliers;
    for (std::size_t j = 0; j < count_; ++j) multipliers_[j] = duals_[j] / norms_[j];
    Vector after = to.gradient;
    there_.jacobian.add_rows(multipliers_, after);
    if (!task_.structure.exact_hessian) learn(from, to, after);
    task_.box.drop_held(to.x, Vector(after), after);
    stationarity_ = norm(after);
    std::swap(here_, there_);
    Vector sizes(to.x.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      sizes[i] = std::max(std::abs(to.x[i]), typical_[i] / length_range);
    }
    to.violation = here_.violation(task_.limits, sizes);
  }

  // Powell's damped BFGS update of the Lagrangian's Hessian, for when the true one is costly.
  void learn(const Point& from, const Point& to, Vector change) {
    const std::size_t size = from.x.size();
    if (estimate_.rows == 0) {
      estimate_.reset(size, size);
      for (std::size_t i = 0; i < size; ++i) estimate_(i, i) = unit_ / lengths_[i] / lengths_[i];
    }
    Vector before = from.gradient;
    here_.jacobian.add_rows(multipliers_, before);
    subtract(change, before, change);
    Vector step(size);
    subtract(to.x, from.x, step);
    Vector image(size);
    estimate_.times(step, image);
    const double expected = dot(step, image);
    const double found = dot(step, change);
    if (!(expected > 0) || largest(change) >= huge_slope / 10 || negligible_steps_ > 0) return;
    const double kept = found >= 0.2 * expected ? 1 : 0.8 * expected / (expected - found);
    multiply(change, kept);
    move_along(change, 1 - kept, image, change);
    estimate_.add_outer(1 / dot(step, change), change, change);
    estimate_.add_outer(-1 / expected, image, image);
  }

  const Task& task_;
  std::size_t count_;
  DenseLinearization here_;
  DenseLinearization there_;
  Vector typical_;
  Vector lengths_;
  Vector multipliers_;
  Vector weights_;  // Of the constraints in the merit function.
  Matrix estimate_;
  double damping_ = 0;  // As a share of `unit_`, which is the largest scaled slope.
  double unit_ = 0;
  int negligible_steps_ = 0;  // In a row, each predicting a change within rounding error.
  std::optional<double> stationarity_;

  // The subproblem, in scaled variables and with rows of unit length.
  LinearLimits limits_;
  Vector norms_;
  Vector duals_;
  Vector slope_;
  Vector penalized_slope_;
  Matrix model_;
  Matrix factor_;
  double share_ = 1;  // Of each violation, that the step is to remove.
};

}  // namespace

std::unique_ptr<Stepper> make_sqp(const Task& task) { return std::make_unique<Sqp>(task); }

}  // namespace talweg::descent
