// Newton's method with a line search, and its verdict.
#include "train/newton/newton.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "train/newton/direction.hpp"

namespace talweg::training {
namespace {

// Huber's outliers start with all their reweighting curvature, and lose it as full steps succeed.
constexpr double outlier_share_cut = 0.03;
constexpr double least_outlier_share = 1e-10;
constexpr double negligible_outlier_share = 1e-6;

// After a step of this size, about its square is left. With rows enough to be sampled, a pass is
// costly, and the third derivatives, which that square multiplies, are small.
constexpr double usual_tolerance = 1e-6;
constexpr double large_tolerance = 2.5e-5;
// Conjugate gradients take the last digits more slowly, as does Huber's loss on few inliers.
constexpr double inexact_tolerance_share = 1e-3;

// A pass without the Hessian costs half as much, and a sample's gains over a digit a step.
constexpr std::size_t most_sampled_steps = 5;

// What forming and factoring the Hessian costs, in passes that do not. The divisors are measured.
double hessian_cost(const Store& store) {
  const auto side = static_cast<double>(store.width() + 1);
  const auto entries = static_cast<double>(store.entries() + store.rows());
  const double forming =
      store.sparse() ? entries / static_cast<double>(store.rows()) / 2 : side / 40;
  return forming + side * side * side / (50 * entries);
}

bool is_ridge(const Objective& objective) {
  return objective.has_l2 && !objective.has_l1 && objective.earlier.share == 0;
}

// With only an L2 penalty there are no errors to give, so the Hessian is formed only if it is
// cheaper than the few dozen products that conjugate gradients need.
Detail first_detail(const Objective& objective) {
  constexpr double usual_products = 40;
  const double hessians = objective.is(TrainLoss::squares) ? 1 : 4;
  const bool costly = is_ridge(objective) && objective.store.width() > most_cheap_features &&
                      hessians * hessian_cost(objective.store) > usual_products;
  return costly ? Detail::diagonal : objective.usual_detail();
}

// A wide problem's Hessian is a last resort, and must not be much larger than the rows in memory.
bool affords_hessian(const Objective& objective) {
  return !objective.wide() ||
         (is_ridge(objective) && !objective.store.on_disk() &&
          objective.size() * objective.size() <= 2 * objective.store.entries());
}

class NewtonRun {
 public:
  NewtonRun(Objective& objective, const Pages& pages, const NewtonSettings& settings,
            Outcome& outcome)
      : objective_(objective), pages_(pages), settings_(settings), outcome_(outcome) {}

  Status run() {
    objective_.loss.outlier_share = sampled_ ? least_outlier_share : 1;
    if (!sampled_) at_ = objective_.evaluate(pages_, point_, detail_);
    if (!std::isfinite(at_.value)) return Status::not_finite;
    first_value_ = at_.value;
    for (;; ++outcome_.iterations) {
      if (settings_.monitor != nullptr) settings_.monitor->record(point_, at_.value);
      if (objective_.may_separate() && objective_.is(TrainLoss::logistic) &&
          at_.means.misclassified == 0) {
        outcome_.complete_separation = true;
        outcome_.recession = point_;
        return Status::unbounded;
      }
      choose_step();
      if (const std::optional<Status> verdict = judge_step()) return *verdict;
      if (outcome_.iterations >= settings_.most_iterations) return Status::iteration_limit;
      if (!search_line()) return decrease_ <= noisy_decrease() ? converged() : Status::stalled;
    }
  }

 private:
  [[nodiscard]] bool matrix_free() const { return detail_ == Detail::diagonal; }
  [[nodiscard]] double noisy_decrease() const { return 1e4 * objective_.resolution(at_); }

  // The size of the last step, in the units of a score.
  [[nodiscard]] double tolerance() const {
    return settings_.tolerance.value_or(settings_.sampled_hessian ? large_tolerance
                                                                  : usual_tolerance) *
           (objective_.has_link() ? 1 : std::sqrt(at_.means.slope_squares));
  }

  // A variable that has lost its curvature may have only rows with infinite scores left to act on.
  [[nodiscard]] Status converged() const {
    const bool lost = objective_.may_separate() && factor_ && factor_->least_independence() == 0;
    return lost ? Status::stalled : Status::converged;
  }

  void choose_step() {
    if (matrix_free()) choose_conjugate_step();
    if (!matrix_free()) {
      step_ = objective_.has_l1 ? lasso_step(objective_, point_, at_) : factored_step();
      decrease_ = linear_decrease(objective_, point_, at_.gradient, step_);
    }
    decrease_ = std::max(decrease_, 0.0);
    if (first_decrease_ == 0) first_decrease_ = decrease_;
  }

  // Inexact Newton (Nocedal and Wright, 7.1), whose forcing term is the root of the gradient's
  // relative size. Goes over to the Hessian, if it may, once the products have cost as much.
  void choose_conjugate_step() {
    orthant_ = Orthant(objective_, point_, at_.gradient);
    const double progress = first_decrease_ > 0 ? std::pow(decrease_ / first_decrease_, 0.25) : 1;
    ConjugateLimits limits{.forcing = std::clamp(progress, 1e-3, 0.1),
                           .damping = objective_.has_l1 ? damping_ : 0};
    if (objective_.penalised()) {
      const double negligible_step = 0.1 * inexact_tolerance_share * tolerance();
      limits.negligible = at_.curvature.back() * negligible_step * negligible_step;
      // The objective is then its own quadratic model.
      if (objective_.is(TrainLoss::squares) && !objective_.has_l1) limits.forcing = 1e-12;
    }
    const bool may_form = affords_hessian(objective_);
    if (may_form)
      limits.most_iterations = static_cast<std::size_t>(2 * hessian_cost(objective_.store));
    Step found = conjugate_step(objective_, pages_, point_, at_, orthant_, limits);
    step_ = std::move(found.change);
    decrease_ = -linalg::dot(orthant_.gradient, step_);
    if (!found.solved && may_form) evaluate_again(Detail::gram);
  }

  Vector factored_step() {
    if (!factor_) factor_.emplace(at_, objective_.l2, objective_.free);
    if (factor_->least_independence() < weak_pivot && detail_ == Detail::gram &&
        affords_qr(objective_)) {
      evaluate_again(Detail::qr);
      factor_.emplace(at_, objective_.l2, objective_.free);
    }
    return factor_->newton_step(at_.gradient);
  }

  void evaluate_again(Detail detail) {
    detail_ = detail;
    sampled_ = false;
    orthant_ = {};
    at_ = objective_.evaluate(pages_, point_, detail_);
  }

  // A step that will not shrink, though the objective has all but stopped falling, is either
  // rounding error or a direction of recession.
  std::optional<Status> judge_step() {
    constexpr int most_idle_steps = 4;
    if (!linalg::all_finite(step_)) return Status::stalled;
    const double size = linalg::largest(step_);
    // A sample's Hessian is first taken to leave this share of a step.
    constexpr double usual_ratio = 0.03;
    const double ratio = size / std::exchange(previous_size_, size);
    const bool shrinking = ratio < 0.5;
    if (sampled_) {
      // The last pass must measure the curvature, for the last digits and for the errors.
      const double next = size * (ratio > 0 ? ratio : usual_ratio);
      stays_sampled_ = shrinking && next > tolerance() && outcome_.iterations < most_sampled_steps;
      return {};
    }
    const bool huber = objective_.is(TrainLoss::huber);
    if (huber && objective_.loss.outlier_share > negligible_outlier_share) return {};
    const bool inexact = matrix_free() || (huber && !settings_.sampled_hessian);
    // Huber's tolerance shrinks with its scale, which may put it below the point's last digit.
    const double rounding = huber ? 4 * linalg::epsilon * linalg::largest(point_) : 0;
    if (size <= std::max(tolerance() * (inexact ? inexact_tolerance_share : 1), rounding))
      return take_last_step();
    if (!shrinking && decrease_ <= objective_.resolution(at_)) ++idle_steps_;
    const int usual_idle_steps = inexact ? 2 : 1;
    const bool spent =
        idle_steps_ >= (objective_.may_separate() ? most_idle_steps : usual_idle_steps);
    if (objective_.may_separate() && !shrinking) {
      if (const std::optional<Status> verdict = judge_recession(spent)) return verdict;
    }
    return spent ? std::optional(converged()) : std::nullopt;
  }

  // Under separation, each step moves some scores on by about 1, and no other.
  std::optional<Status> judge_recession(bool spent) {
    constexpr double slight_decrease = 1e-8;
    const double value = std::max(at_.value, 1e-3 * first_value_);
    if (decrease_ >= slight_decrease * value + objective_.resolution(at_)) return {};
    const auto [gain, harm] = objective_.score_changes(pages_, step_);
    if (!(gain > 0.5)) return {};
    // With no more steps to come, the harm need only be within this step's own error.
    const double allowed_harm = !spent ? 1e-11 : objective_.wide() ? 1e-4 : 1e-8;
    if (harm > allowed_harm * gain) return spent ? std::optional(Status::stalled) : std::nullopt;
    outcome_.recession = step_;
    return Status::unbounded;
  }

  // Too small to need another pass: the quadratic model gives the new value.
  Status take_last_step() {
    linalg::move_along(point_, 1, step_, point_);
    orthant_.clip(point_);
    at_.value = std::max(at_.value - decrease_ / 2, 0.0);
    at_.means.loss = std::max(at_.value - objective_.penalty(point_), 0.0);
    return converged();
  }

  // Backtracks to Armijo's condition.
  bool search_line() {
    constexpr double sufficient = 1e-4;
    constexpr int most_trials = 100;
    // The squared loss's curvature is the same everywhere.
    const bool keeps_hessian = objective_.is(TrainLoss::squares) || (sampled_ && stays_sampled_);
    const Detail wanted = keeps_hessian ? Detail::gradient : detail_;
    double& outlier_share = objective_.loss.outlier_share;
    outlier_share = std::max(outlier_share * outlier_share_cut, least_outlier_share);
    Vector trial(point_.size());
    double length = 1;
    for (int attempt = 0; attempt < most_trials; ++attempt) {
      linalg::move_along(point_, length, step_, trial);
      orthant_.clip(trial);
      if (trial == point_ && attempt > 0) return false;
      Evaluation there = objective_.evaluate(pages_, trial, attempt == 0 ? wanted : Detail::value);
      const double rise = there.value - at_.value;
      const bool unresolved =
          decrease_ <= noisy_decrease() && rise <= noisy_decrease() && !matrix_free();
      if (rise <= objective_.resolution(at_) - sufficient * length * decrease_ || unresolved) {
        damping_ = std::clamp(damping_ * (attempt == 0 ? 0.25 : 2 / length), 1e-10, 1.0);
        if (attempt > 0) {
          outlier_share = std::min(outlier_share * 30 / length, 1.0);
          there = objective_.evaluate(pages_, trial, wanted);
        }
        if (keeps_hessian) {
          there.detail = at_.detail;
          there.curvature = std::move(at_.curvature);
        } else {
          sampled_ = false;
          factor_.reset();
        }
        point_ = std::move(trial);
        at_ = std::move(there);
        return true;
      }
      // The minimum of the parabola through what is known.
      const double ratio = 0.5 * length * decrease_ / (rise + length * decrease_);
      length *= ratio > 0.1 ? std::min(ratio, 0.5) : 0.1;
    }
    return false;
  }

  Objective& objective_;
  const Pages& pages_;
  const NewtonSettings& settings_;
  Outcome& outcome_;
  Vector& point_ = outcome_.point;
  Evaluation& at_ = outcome_.at;
  Detail detail_ = first_detail(objective_);
  Vector step_;
  std::optional<Factor> factor_;
  /// Empty unless the steps are free of the matrix.
  Orthant orthant_;
  double first_value_ = 0;
  /// What the step lowers the objective by, to first order.
  double decrease_ = 0;
  double first_decrease_ = 0;
  double previous_size_ = infinity;
  /// Keeps a wide step short where more features are in use than the rows determine.
  double damping_ = 0.1;
  int idle_steps_ = 0;
  /// Whether the Hessian is the sample's, and whether it will be at the next point.
  bool sampled_ = settings_.sampled_hessian;
  bool stays_sampled_ = false;
};

}  // namespace

void newton(Objective& objective, const Pages& pages, const NewtonSettings& settings,
            Outcome& outcome) {
  outcome.status = NewtonRun(objective, pages, settings, outcome).run();
}

}  // namespace talweg::training
