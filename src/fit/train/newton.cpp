// The exact optimum, by Newton's method.
#include "fit/train/newton.hpp"

#include <optional>

#include "fit/train/dependence.hpp"
#include "fit/train/direction.hpp"
#include "fit/train/factor.hpp"
#include "fit/train/passes.hpp"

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
        detail_(objective.wide() ? Detail::diagonal : Detail::gram) {}

  Status run() {
    objective_.loss.outlier_share = 1;
    borrowing_ = settings_.borrowed != nullptr;
    at_ = objective_.evaluate(pages_, point_, borrowing_ ? Detail::gradient : detail_);
    if (borrowing_) {
      at_.detail = settings_.borrowed->detail;
      at_.curvature = settings_.borrowed->curvature;
    }
    if (!std::isfinite(at_.value)) return Status::not_finite;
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

 private:
  [[nodiscard]] bool is(TrainLoss kind) const { return objective_.loss.kind == kind; }
  [[nodiscard]] double noisy_decrease() const { return 1e4 * objective_.resolution(at_); }

  bool separates_every_row() {
    outcome_.complete =
        objective_.may_separate() && is(TrainLoss::logistic) && at_.means.wrong == 0;
    if (outcome_.complete) outcome_.escape = point_;
    return outcome_.complete;
  }

  void choose_step() {
    if (objective_.wide()) {
      orthant_ = Orthant(objective_, point_, at_.gradient);
      const double progress = first_decrease_ > 0 ? std::pow(decrease_ / first_decrease_, 0.25) : 1;
      step_ = conjugate_step(objective_, pages_, point_, at_, orthant_,
                             std::clamp(progress, 1e-3, 0.1), objective_.has_l1 ? damping_ : 0);
    } else {
      step_ = objective_.has_l1 ? lasso_step(objective_, point_, at_) : factored_step();
    }
    decrease_ = objective_.wide() ? -descent::dot(orthant_.gradient, step_)
                                  : linear_decrease(objective_, point_, at_.gradient, step_);
    decrease_ = std::max(decrease_, 0.0);
    if (first_decrease_ == 0) first_decrease_ = decrease_;
  }

  Vector factored_step() {
    Factor factor(at_, objective_.l2, objective_.free);
    if (factor.weakest() < weak_pivot && detail_ == Detail::gram && affords_qr(objective_)) {
      detail_ = Detail::qr;
      borrowing_ = false;
      at_ = objective_.evaluate(pages_, point_, detail_);
      factor = Factor(at_, objective_.l2, objective_.free);
    }
    Vector step = factor.solve(at_.gradient);
    descent::multiply(step, -1);
    return step;
  }

  // A step that will not shrink, though the objective has all but stopped falling, is either
  // rounding error or the way to infinity.
  std::optional<Status> judge_step() {
    constexpr int most_idle_steps = 4;
    const double unit =
        is(TrainLoss::squares) || is(TrainLoss::huber) ? std::sqrt(at_.means.slope_squares) : 1;
    const double size = descent::largest(step_);
    const bool shrinking = size < 0.5 * std::exchange(previous_size_, size);
    if (!descent::all_finite(step_)) return Status::stalled;
    // These take the last digits more slowly than Newton's method proper.
    const bool inexact = objective_.wide() || is(TrainLoss::huber);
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
    if (size <= tolerance * unit * (inexact ? 1e-3 : 1) && !damped) return take_last_step();
    const bool idle = !shrinking && !damped && decrease_ <= objective_.resolution(at_);
    idle_steps_ += idle ? 1 : 0;
    const bool spent = idle_steps_ >= (objective_.may_separate() ? most_idle_steps
                                                                 : 1 + static_cast<int>(inexact));
    if (objective_.may_separate() && !shrinking &&
        decrease_ < 1e-8 * at_.value + objective_.resolution(at_)) {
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
    descent::move_along(point_, 1, step_, point_);
    orthant_.clip(point_);
    at_.value = std::max(at_.value - decrease_ / 2, 0.0);
    at_.means.loss = std::max(at_.value - objective_.penalty(point_), 0.0);
    return Status::converged;
  }

  bool search_line() {
    constexpr double sufficient = 1e-4;
    constexpr int most_trials = 100;
    // The squared loss's curvature is the same everywhere.
    const Detail first_detail =
        is(TrainLoss::squares) || (borrowing_ && keeps_borrowing_) ? Detail::gradient : detail_;
    double& outlier_share = objective_.loss.outlier_share;
    outlier_share = std::max(outlier_share * 0.03, least_outlier_share);
    Vector trial(point_.size());
    double length = 1;
    for (int attempt = 0; attempt < most_trials; ++attempt) {
      descent::move_along(point_, length, step_, trial);
      orthant_.clip(trial);
      if (trial == point_ && attempt > 0) return false;
      Evaluation there =
          objective_.evaluate(pages_, trial, attempt == 0 ? first_detail : Detail::value);
      const double rise = there.value - at_.value;
      const bool unresolved =
          decrease_ <= noisy_decrease() && rise <= noisy_decrease() && !objective_.wide();
      if (rise <= objective_.resolution(at_) - sufficient * length * decrease_ || unresolved) {
        damping_ = std::clamp(damping_ * (attempt == 0 ? 0.25 : 2 / length), 1e-10, 1.0);
        if (attempt > 0) {
          outlier_share = std::min(outlier_share * 30 / length, 1.0);
          there = objective_.evaluate(pages_, trial, first_detail);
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
  /// Empty unless the problem is wide.
  Orthant orthant_;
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

double median_size(Vector values) {
  for (double& value : values) value = std::abs(value);
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace

Outcome newton(Objective& objective, const Pages& pages, Vector start,
               const NewtonSettings& settings) {
  Outcome outcome{.point = std::move(start)};
  try {
    outcome.status = NewtonRun(objective, pages, settings, outcome).run();
  } catch (const Interrupted&) {
    outcome.status = Status::interrupted;
  }
  return outcome;
}

Outcome solve_exactly(Objective& objective, NewtonSettings settings) {
  Outcome start = warm_start(objective, objective.all);
  // An extreme row outside the sample can make its answer absurd, since the mean is an exponential.
  if (objective.loss.kind == TrainLoss::poisson && start.status == Status::converged &&
      !(objective.evaluate(objective.all, start.point, Detail::value).value <
        objective.null_value())) {
    start = {.point = objective.null_point()};
  }
  if (start.at.detail == Detail::gram && objective.loss.kind != TrainLoss::huber)
    settings.borrowed = &start.at;
  return newton(objective, objective.all, std::move(start.point), settings);
}

double estimate_huber_scale(Objective& objective) {
  constexpr double per_median = 1.345 / 0.6744897501960817;
  constexpr int most_rounds = 30;
  const Pages pages = objective.sample(objective.wide() ? 2 : 200);
  Vector point = objective.null_point();
  double scale = 0;
  double least = 0;
  for (int round = 0; round < most_rounds; ++round) {
    const Vector residuals = objective.residuals(pages, point);
    // If most rows can be fitted exactly, the median falls towards zero.
    if (round == 0) least = std::max(1e-12 * descent::largest(residuals), 1e-150);
    const double previous =
        std::exchange(scale, std::max(per_median * median_size(residuals), least));
    if (std::abs(scale - previous) <= 1e-3 * scale) break;
    objective.loss.scale = scale;
    point =
        newton(objective, pages, std::move(point), {.tolerance = 0.1, .most_iterations = 20}).point;
  }
  return scale;
}

}  // namespace talweg::training
