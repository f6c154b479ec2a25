// The exact optimum, by Newton's method.
#include "train/newton/newton.hpp"

#include <optional>

#include "problem/noise/deviation.hpp"
#include "train/newton/dependence.hpp"
#include "train/newton/direction.hpp"
#include "train/newton/screening.hpp"
#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

// Rows beyond Huber's scale have no curvature. They start with that of reweighted least squares,
// which is safe and slow, and lose it as full steps succeed.
constexpr double least_outlier_share = 1e-10;
constexpr double negligible_outlier_share = 1e-6;

// After a step of this size, about its square is left. With very many rows a pass is dear, and the
// third derivatives, which that square multiplies, are small.
constexpr double usual_tolerance = 1e-6;
constexpr double large_tolerance = 5e-5;
constexpr std::size_t large_entries = 20'000'000;

// A pass without the Hessian costs half as much, and a sample's gains nearly two digits a step.
constexpr double borrowing_step = 1e-3;
constexpr std::size_t most_borrowed_steps = 3;

bool is_ridge(const Objective& objective) {
  return objective.has_l2 && !objective.has_l1 && objective.recollection.share == 0;
}

// With only an L2 penalty there are no errors to give, so the Hessian is formed only if it is
// cheaper than the few dozen products that conjugate gradients need.
Detail first_detail(const Objective& objective) {
  constexpr double usual_products = 40;
  const double hessians = objective.loss.kind == TrainLoss::squares ? 1 : 4;
  const bool dear = is_ridge(objective) && objective.store.width() > most_cheap_features &&
                    hessians * objective.hessian_cost() > usual_products;
  return objective.wide() || dear ? Detail::diagonal : Detail::gram;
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
      : objective_(objective),
        pages_(pages),
        settings_(settings),
        point_(outcome.point),
        at_(outcome.at),
        outcome_(outcome),
        detail_(first_detail(objective)) {}

  Status run() {
    objective_.loss.outlier_share = 1;
    borrowing_ = settings_.borrowed != nullptr;
    at_ = borrowing_ ? *settings_.borrowed : objective_.evaluate(pages_, point_, detail_);
    if (!std::isfinite(at_.value)) return Status::not_finite;
    first_value_ = at_.value;
    for (;; ++outcome_.iterations) {
      if (settings_.monitor != nullptr) settings_.monitor->record(point_, at_.value);
      if (separates_every_row()) return Status::unbounded;
      choose_step();
      if (const std::optional<Status> verdict = judge_step()) return *verdict;
      if (outcome_.iterations >= settings_.most_iterations) return Status::iteration_limit;
      if (!search_line())
        return decrease_ <= noisy_decrease() ? Status::converged : Status::stalled;
    }
  }

  /// Whether rows with an infinite score may be all that a variable has left to act on.
  [[nodiscard]] bool lost_curvature() const {
    return objective_.may_separate() && factor_ && factor_->weakest() == 0;
  }

 private:
  [[nodiscard]] bool is(TrainLoss kind) const { return objective_.loss.kind == kind; }
  [[nodiscard]] bool matrix_free() const { return detail_ == Detail::diagonal; }
  /// The size of a score that counts as 1 for the tolerance.
  [[nodiscard]] double unit() const {
    return is(TrainLoss::squares) || is(TrainLoss::huber) ? std::sqrt(at_.means.slope_squares) : 1;
  }
  [[nodiscard]] double noisy_decrease() const { return 1e4 * objective_.resolution(at_); }

  bool separates_every_row() {
    outcome_.complete =
        objective_.may_separate() && is(TrainLoss::logistic) && at_.means.wrong == 0;
    if (outcome_.complete) outcome_.escape = point_;
    return outcome_.complete;
  }

  void choose_step() {
    if (matrix_free()) choose_conjugate_step();
    if (!matrix_free()) {
      if (!objective_.has_l1) factor_curvature();
      step_ = objective_.has_l1 ? lasso_step(objective_, point_, at_)
                                : factored_step(*factor_, at_.gradient).change;
      decrease_ = linear_decrease(objective_, point_, at_.gradient, step_);
    }
    decrease_ = std::max(decrease_, 0.0);
    if (first_decrease_ == 0) first_decrease_ = decrease_;
  }

  // Goes over to the Hessian, if it may, once the products have cost as much.
  void choose_conjugate_step() {
    orthant_ = Orthant(objective_, point_, at_.gradient);
    const double progress = first_decrease_ > 0 ? std::pow(decrease_ / first_decrease_, 0.25) : 1;
    ConjugateLimits limits{.accuracy = std::clamp(progress, 1e-3, 0.1),
                           .damping = objective_.has_l1 ? damping_ : 0};
    if (objective_.penalised()) {
      const double reach = 1e-4 * settings_.tolerance.value_or(usual_tolerance) * unit();
      limits.negligible = at_.curvature.back() * reach * reach;
      if (is(TrainLoss::squares) && !objective_.has_l1) limits.accuracy = 1e-12;
    }
    const bool may_form = affords_hessian(objective_);
    if (may_form) limits.most_iterations = static_cast<std::size_t>(2 * objective_.hessian_cost());
    Step found = conjugate_step(objective_, pages_, point_, at_, orthant_, limits);
    step_ = std::move(found.change);
    decrease_ = -linalg::dot(orthant_.gradient, step_);
    if (!found.whole && may_form) measure_again(Detail::gram);
  }

  void factor_curvature() {
    if (!factor_) factor_.emplace(at_, objective_.l2, objective_.free);
    if (factor_->weakest() < weak_pivot && detail_ == Detail::gram && affords_qr(objective_)) {
      measure_again(Detail::qr);
      factor_.emplace(at_, objective_.l2, objective_.free);
    }
  }

  void measure_again(Detail detail) {
    detail_ = detail;
    borrowing_ = false;
    orthant_ = {};
    at_ = objective_.evaluate(pages_, point_, detail_);
  }

  // A step that will not shrink, though the objective has all but stopped falling, is either
  // rounding error or the way to infinity.
  std::optional<Status> judge_step() {
    constexpr int most_idle_steps = 4;
    const double size = linalg::largest(step_);
    const bool shrinking = size < 0.5 * std::exchange(previous_size_, size);
    if (!linalg::all_finite(step_)) return Status::stalled;
    // These take the last digits more slowly than Newton's method proper.
    const bool inexact = matrix_free() || is(TrainLoss::huber);
    const bool damped =
        is(TrainLoss::huber) && objective_.loss.outlier_share > negligible_outlier_share;
    if (borrowing_) {
      // The last pass must measure the curvature, for the last digits and for the errors.
      keeps_borrowing_ =
          shrinking && size > borrowing_step && outcome_.iterations < most_borrowed_steps;
      return {};
    }
    const double tolerance = settings_.tolerance.value_or(
        settings_.borrowed != nullptr && objective_.store.entries() >= large_entries
            ? large_tolerance
            : usual_tolerance);
    if (size <= tolerance * unit() * (inexact ? 1e-3 : 1) && !damped) return take_last_step();
    const bool idle = !shrinking && !damped && decrease_ <= objective_.resolution(at_);
    idle_steps_ += idle ? 1 : 0;
    const bool spent = idle_steps_ >= (objective_.may_separate() ? most_idle_steps
                                                                 : 1 + static_cast<int>(inexact));
    if (objective_.may_separate() && !shrinking &&
        decrease_ < 1e-8 * std::max(at_.value, 1e-3 * first_value_) + objective_.resolution(at_)) {
      const auto [gain, harm] = objective_.reaction(pages_, step_);
      const double allowed = !spent ? 1e-11 : objective_.wide() ? 1e-4 : 1e-8;
      if (gain > 0.5 && harm <= allowed * gain) {
        outcome_.escape = step_;
        return Status::unbounded;
      }
      if (spent && gain > 0.5) return Status::stalled;
    }
    return spent ? std::optional(Status::converged) : std::nullopt;
  }

  // Too small to need another pass: the quadratic model gives the new value.
  Status take_last_step() {
    linalg::move_along(point_, 1, step_, point_);
    orthant_.clip(point_);
    at_.value = std::max(at_.value - decrease_ / 2, 0.0);
    at_.means.loss = std::max(at_.value - objective_.penalty(point_), 0.0);
    return Status::converged;
  }

  bool search_line() {
    constexpr double sufficient = 1e-4;
    constexpr int most_trials = 100;
    // The squared loss's curvature is the same everywhere.
    const Detail wanted =
        is(TrainLoss::squares) || (borrowing_ && keeps_borrowing_) ? Detail::gradient : detail_;
    double& outlier_share = objective_.loss.outlier_share;
    outlier_share = std::max(outlier_share * 0.03, least_outlier_share);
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
        accept(std::move(trial), std::move(there));
        return true;
      }
      // The minimum of the parabola through what is known.
      const double ratio = 0.5 * length * decrease_ / (rise + length * decrease_);
      length *= ratio > 0.1 ? std::min(ratio, 0.5) : 0.1;
    }
    return false;
  }

  void accept(Vector point, Evaluation there) {
    borrowing_ = borrowing_ && there.detail == Detail::gradient;
    if (there.detail == Detail::gradient) {
      there.detail = at_.detail;
      there.curvature = std::move(at_.curvature);
    } else {
      factor_.reset();
    }
    point_ = std::move(point);
    at_ = std::move(there);
  }

  Objective& objective_;
  const Pages& pages_;
  const NewtonSettings& settings_;
  Vector& point_;
  Evaluation& at_;
  Outcome& outcome_;
  Detail detail_;
  Vector step_;
  std::optional<Factor> factor_;
  /// Empty unless the steps are free of the matrix.
  Orthant orthant_;
  double first_value_ = 0;
  double decrease_ = 0;
  double first_decrease_ = 0;
  double previous_size_ = infinity;
  /// Keeps a wide step short where more features are in use than the rows determine.
  double damping_ = 0.1;
  int idle_steps_ = 0;
  /// Whether the curvature is the sample's, and whether it will be at the next point.
  bool borrowing_ = false;
  bool keeps_borrowing_ = false;
};

// The answer for a sample of the pages, itself started in the same way; or else the null point.
Outcome warm_start(Objective& objective, const Pages& pages) {
  constexpr std::size_t factor = 12;
  constexpr std::size_t fewest_pages = 8;
  constexpr std::size_t fewest_rows_per_feature = 100;
  const Pages sample = thinned(pages, factor);
  const bool worthwhile =
      !objective.wide() && objective.loss.kind != TrainLoss::squares &&
      sample.size() >= fewest_pages &&
      objective.store.rows_in(sample) >= fewest_rows_per_feature * objective.size();
  if (worthwhile && represents_all(objective, sample)) {
    Outcome rough = newton(objective, sample, warm_start(objective, sample).point,
                           {.tolerance = 3e-2, .most_iterations = 20});
    if (rough.status == Status::converged) return rough;
  }
  return {.point = objective.null_point()};
}

}  // namespace

Outcome newton(Objective& objective, const Pages& pages, Vector start,
               const NewtonSettings& settings) {
  Outcome outcome{.point = std::move(start)};
  try {
    NewtonRun run(objective, pages, settings, outcome);
    outcome.status = run.run();
    if (outcome.status == Status::converged && run.lost_curvature())
      outcome.status = Status::stalled;
  } catch (const Interrupted&) {
    outcome.status = Status::interrupted;
  }
  return outcome;
}

Outcome solve_exactly(Objective& objective, NewtonSettings settings) {
  if (objective.has_l1 && objective.store.width() > most_cheap_features)
    return solve_by_screening(objective, settings);
  Outcome start = warm_start(objective, objective.all);
  const TrainLoss kind = objective.loss.kind;
  if (start.status == Status::converged && kind != TrainLoss::huber) {
    Evaluation whole = objective.evaluate(objective.all, start.point, Detail::gradient);
    // An extreme row outside the sample can make its answer absurd, since the mean is an
    // exponential.
    if (kind == TrainLoss::poisson && !(whole.value < 1.1 * start.at.value) &&
        !(whole.value < objective.null_value())) {
      start.point = objective.null_point();
    } else if (start.at.detail == Detail::gram) {
      whole.detail = Detail::gram;
      whole.curvature = std::move(start.at.curvature);
      settings.borrowed = &(start.at = std::move(whole));
    }
  }
  return newton(objective, objective.all, std::move(start.point), settings);
}

double estimate_huber_scale(Objective& objective) {
  constexpr double deviations = 1.345;
  constexpr int most_rounds = 30;
  const Pages pages = objective.sample(objective.wide() ? 2 : 200);
  Vector point = objective.null_point();
  // With a small scale, a fit passes through as many rows as it has variables.
  const std::size_t fitted =
      objective.penalised() ? 0
                            : std::min(objective.free.size(), objective.store.rows_in(pages) - 1);
  double scale = 0;
  double least = 0;
  for (int round = 0; round < most_rounds; ++round) {
    const Vector residuals = objective.residuals(pages, point);
    // If most rows can be fitted exactly, the median falls towards zero.
    if (round == 0) least = std::max(1e-12 * linalg::largest(residuals), 1e-150);
    const double previous =
        std::exchange(scale, std::max(deviations * median_deviation(residuals, fitted), least));
    if (std::abs(scale - previous) <= 1e-3 * scale) break;
    objective.loss.scale = scale;
    point =
        newton(objective, pages, std::move(point), {.tolerance = 0.1, .most_iterations = 20}).point;
  }
  return scale;
}

}  // namespace talweg::training
