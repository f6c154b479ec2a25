// Training by minibatches: the epochs, their rates, and when to stop.
//
// After each epoch a pass over all the rows gives the true objective and gradient. With the
// curvature they tell how far the optimum is, so the verdict does not rest on the method's own
// progress.
#include "train/minibatch/minibatch.hpp"

#include <fmt/format.h>

#include <numbers>
#include <optional>

#include "core/text.hpp"
#include "solve/methods/update_rule.hpp"
#include "train/minibatch/preconditioner.hpp"
#include "train/newton/newton.hpp"

namespace talweg::training {
namespace {

std::size_t chosen_batch_size(const Store& store, const TrainOptions& options) {
  if (options.batch_size) return std::min(*options.batch_size, store.rows());
  if (options.method == Method::gd) return store.rows();
  const std::size_t usual = std::clamp<std::size_t>(store.rows() / 64, 1, 5 * block_rows);
  if (!store.sparse() || options.method == Method::sgd) return usual;
  // These rules touch every column at each step, so a batch should have about as many entries.
  return std::clamp(store.width() / store.row_length(), usual, std::max(store.rows() / 16, usual));
}

std::size_t chosen_epochs(const Store& store, const TrainOptions& options) {
  constexpr std::size_t entries_to_visit = 1'000'000'000;
  const std::size_t work = store.entries() + 16 * (store.rows() + store.width());
  if (options.epochs) return std::min(*options.epochs, options.max_iter.value_or(*options.epochs));
  return options.max_iter.value_or(std::clamp<std::size_t>(entries_to_visit / work, 100, 10'000));
}

double schedule_factor(RateSchedule schedule, double done, double epochs) {
  if (schedule == RateSchedule::inverse) return 1 / (1 + done);
  if (schedule == RateSchedule::inverse_sqrt) return 1 / std::sqrt(1 + done);
  if (schedule == RateSchedule::cosine) return (1 + std::cos(std::numbers::pi * done / epochs)) / 2;
  return 1;
}

// With a given step the updates are the textbook's. With none they are preconditioned.
class MinibatchRun {
 public:
  MinibatchRun(Objective& objective, Monitor& monitor, Outcome& outcome)
      : objective_(objective), monitor_(monitor), outcome_(outcome) {}

  Status run() {
    constexpr double least_rate_share = 1e-12;
    if (!start()) return Status::not_finite;
    const bool stops_early = !options_.epochs || options_.tolerance || options_.holdout > 0;
    while (outcome_.iterations < most_epochs_ && rate_ >= least_rate_share * highest_rate_) {
      if (stops_early && !sampled_ &&
          (near_optimum() || separates(false) || stale_epochs_ >= patience_))
        break;
      if (!take_epoch()) return Status::diverged;
    }
    if (textbook_ && at_.value > 2 * first_value_) return Status::diverged;
    const Status status = verdict();
    // The textbook's answer is its last iterate.
    if (textbook_ && least_held_out_ == infinity) keep();
    return status;
  }

 private:
  bool start() {
    outcome_.batch_size = epochs_.batch_size;
    iterate_ = point_ = outcome_.point =
        textbook_ ? Vector(objective_.size()) : objective_.null_point();
    if (!represents_all(objective_, sample_)) sample_ = objective_.all;
    // A first epoch needs the gradient only roughly, unless it decides which coefficients stay
    // zero.
    sampled_ = !textbook_ && !objective_.has_l1 && sample_.size() < objective_.all.size();
    at_ = objective_.evaluate(sampled_ ? sample_ : objective_.all, point_, Detail::gradient);
    if (sampled_) at_.value = at_.means.loss = objective_.null_value();
    first_value_ = at_.value;
    keep();
    if (!std::isfinite(at_.value)) return false;
    record(unknown);
    if (!textbook_) choose_rate();
    return true;
  }

  void keep() {
    outcome_.point = point_;
    outcome_.at = at_;
  }

  // The best point is that of the least held-out loss, or without one of the least objective.
  void record(double rate) {
    if (least_held_out_ == infinity && at_.value < outcome_.at.value) keep();
    const double held_out = monitor_.record(point_, at_.value, rate);
    if (std::isnan(held_out)) return;
    stale_epochs_ = held_out < least_held_out_ ? 0 : stale_epochs_ + 1;
    if (stale_epochs_ > 0) return;
    least_held_out_ = held_out;
    keep();
  }

  const Preconditioner& preconditioner() {
    if (preconditioner_) return *preconditioner_;
    // Decorrelating costs two products with a square matrix for each batch.
    const std::size_t affordable =
        std::max<std::size_t>(32 * epochs_.batch_size * store_.row_length(), 1 << 14);
    const bool whiten = !objective_.wide() && objective_.size() * objective_.size() <= affordable;
    return preconditioner_.emplace(objective_, sample_, point_, at_.gradient, whiten);
  }

  // A batch's curvature is about the mean's plus the trace over the batch size, and steps are
  // stable below twice its inverse. A long epoch has the steps to spare for a lower rate, and so
  // less noise.
  void choose_rate() {
    constexpr double newton_steps_per_epoch = 200;
    const double spread = preconditioner().variables() * sampling_variance_;
    highest_rate_ = 0.5 / (preconditioner().largest_curvature() + spread);
    rate_ = std::min({highest_rate_, newton_steps_per_epoch * batch_ / rows_,
                      1.5 * batch_ / preconditioner().leverage()});
  }

  [[nodiscard]] double rate_after(double share_of_epoch) const {
    const double done = static_cast<double>(outcome_.iterations) + share_of_epoch;
    return rate_ * schedule_factor(options_.schedule, done, static_cast<double>(most_epochs_));
  }

  Vector textbook_epoch() {
    const std::size_t width = store_.width();
    EpochPlan plan{.scaling = Scaling::identity(width),
                   .intercept = options_.intercept,
                   .l2 = Vector(width, options_.l2),
                   .slope = Vector(width + 1),
                   .l1 = Vector(objective_.has_l1 ? width : 0, options_.l1),
                   .rate = [this](double done) { return rate_after(done); }};
    plan.l2.push_back(0);
    const Vector mean = epochs_.run(plan, outcome_.iterations, rule_, iterate_);
    return objective_.survey.scaling.from_user(options_.average.value_or(false) ? mean : iterate_);
  }

  // Each epoch starts afresh, in units that suit the point where the last one ended.
  Vector preconditioned_epoch() {
    const Preconditioner& units = preconditioner();
    EpochPlan plan = units.plan(outcome_.iterations > 0);
    const bool has_velocity =
        options_.method == Method::momentum || options_.method == Method::nesterov;
    const double factor = (has_velocity ? 1 - momentum_ : 1) / units.unit_curvature();
    plan.rate = [&](double done) { return factor * rate_after(done); };
    plan.average_from = 0.5;
    if (options_.method == Method::adam) {
      // Adam divides by the size of the gradient: its noise, and what is left of the descent.
      const double noise = plan.snapshot.empty() ? units.noise(at_) * sampling_variance_ : 0;
      const double descent =
          2 * units.rough_gap() * units.unit_curvature() / std::max(units.variables(), 1.0);
      plan.gradient_unit = std::max(std::sqrt(noise + descent), 1e-300);
    }
    UpdateRule rule(options_.method,
                    plan.whitening.rows > 0 ? plan.whitening.rows : objective_.size(), momentum_);
    Vector last = units.start();
    const Vector mean = epochs_.run(plan, outcome_.iterations, rule, last);
    return units.restored(options_.average.value_or(true) ? mean : last);
  }

  // Returns false if the steps have diverged.
  bool take_epoch() {
    constexpr std::size_t most_rises = 10;
    constexpr double hopeless_growth = 1e10;
    const double rate = rate_after(0);
    Vector next = textbook_ ? textbook_epoch() : preconditioned_epoch();
    Evaluation there = objective_.evaluate(objective_.all, next, Detail::gradient);
    ++outcome_.iterations;
    if (std::exchange(sampled_, false) && !(there.value < at_.value)) {
      outcome_.at = at_ = objective_.evaluate(objective_.all, point_, Detail::gradient);
      preconditioner_.reset();
    }
    const bool fell = there.value < at_.value;
    const bool doubled = !(there.value < 2 * (textbook_ ? first_value_ : at_.value));
    if (adaptive_ ? !fell : doubled && !textbook_) {
      rate_ *= doubled ? epoch_rate_cut * epoch_rate_cut : epoch_rate_cut;
      iterate_ = objective_.survey.scaling.to_user(point_);
      rule_.reset();
      monitor_.record(point_, at_.value, rate);
      return true;
    }
    if (adaptive_) rate_ = std::min(epoch_rate_growth * rate_, highest_rate_);
    if (!(there.value <= hopeless_growth * first_value_)) return false;
    rises_ = doubled && !fell ? rises_ + 1 : 0;
    point_ = std::move(next);
    at_ = std::move(there);
    preconditioner_.reset();
    record(rate);
    return rises_ < most_rises;
  }

  bool near_optimum() {
    const double allowed =
        tolerance_ * std::max(at_.value, 1e-16 * first_value_) + objective_.resolution(at_);
    const double rough = preconditioner().rough_gap();
    if (!(rough * underestimate_ <= allowed)) return false;
    double gap = preconditioner().gap();
    if (gap <= allowed && has_few_inliers()) gap = std::max(gap, measured_gap());
    if (gap > allowed) underestimate_ = gap / rough;
    return gap <= allowed;
  }

  // Huber's curvature comes from the rows within its scale. If they are few, it changes too much on
  // the way to the optimum to tell how far that is.
  bool has_few_inliers() {
    constexpr double enough_for_each_variable = 100;
    if (!objective_.is(TrainLoss::huber)) return false;
    const double scale = objective_.loss.scale;
    const double least_share = 1 - at_.means.slope_squares / scale / scale;
    return least_share * rows_ < enough_for_each_variable * preconditioner().variables();
  }

  double measured_gap() {
    constexpr std::size_t most_iterations = 50;
    Outcome exact{.point = point_};
    newton(objective_, objective_.all, {.most_iterations = most_iterations}, exact);
    return at_.value - exact.at.value;
  }

  // Where the curvature here does not show that an optimum exists, the exact method decides.
  bool separates(bool at_end) {
    constexpr std::size_t epochs_before_doubt = 30;
    if (!objective_.may_separate() || separable_) return separable_.value_or(false);
    Outcome exact;
    if (objective_.is(TrainLoss::logistic) && at_.means.misclassified == 0) {
      exact = {.status = Status::unbounded, .recession = point_, .complete_separation = true};
    } else if (!at_end && outcome_.iterations < epochs_before_doubt) {
      return false;
    } else if (!preconditioner().shows_optimum()) {
      solve_exactly(objective_, {}, exact);
    }
    outcome_.recession = std::move(exact.recession);
    outcome_.complete_separation = exact.complete_separation;
    return separable_.emplace(exact.status == Status::unbounded);
  }

  Status verdict() {
    if (separates(true)) return Status::unbounded;
    const bool near = near_optimum();
    if (stale_epochs_ >= patience_ || (near && stale_epochs_ > 0)) {
      outcome_.message = fmt::format(
          "Stopped early: the held-out loss has not fallen for {}. This is the model that did best "
          "on it.",
          count_of(stale_epochs_, "epoch"));
      return Status::converged;
    }
    if (near) {
      outcome_.message = fmt::format(
          "Converged: the objective is within about {:.2g}% of its minimum.", 100 * tolerance_);
      return Status::converged;
    }
    outcome_.message = fmt::format(
        "Stopped with the objective about {:.2g} or more above its minimum. {}, or leave out "
        "--method for the exact optimum.",
        std::min(preconditioner().rough_gap() * underestimate_, at_.value),
        textbook_ ? "Leave out --step to have it chosen, run more --epochs" : "Run more --epochs");
    return outcome_.iterations < most_epochs_ ? Status::stalled : Status::iteration_limit;
  }

  Objective& objective_;
  Monitor& monitor_;
  Outcome& outcome_;
  const TrainOptions& options_ = objective_.options;
  const Store& store_ = objective_.store;
  bool textbook_ = options_.step.has_value();
  bool adaptive_ = options_.schedule == RateSchedule::adaptive ||
                   (options_.schedule == RateSchedule::automatic && !textbook_);
  double momentum_ = options_.momentum.value_or(0.9);
  double tolerance_ = options_.tolerance.value_or(2e-4);
  std::size_t patience_ = options_.patience.value_or(5);
  std::size_t most_epochs_ = chosen_epochs(store_, options_);
  Epochs epochs_{objective_, chosen_batch_size(store_, options_)};
  double batch_ = static_cast<double>(epochs_.batch_size);
  double rows_ = static_cast<double>(store_.rows());
  /// Of a batch's mean, relative to one row's.
  double sampling_variance_ = 1 / batch_ - 1 / rows_;
  /// The textbook's rule and iterate, in the user's units, which last from one epoch to the next.
  UpdateRule rule_{options_.method, textbook_ ? objective_.size() : 0, momentum_};
  Vector iterate_;
  Vector point_;
  Evaluation at_;
  /// Where the curvature is measured; and whether the gradient in `at_` is only theirs too.
  Pages sample_ = objective_.sample();
  bool sampled_ = false;
  std::optional<Preconditioner> preconditioner_;
  std::optional<bool> separable_;
  double first_value_ = unknown;
  double least_held_out_ = infinity;
  double rate_ = options_.step.value_or(0);
  double highest_rate_ = rate_;
  /// How far too low the rough gap has been found.
  double underestimate_ = 1;
  std::size_t rises_ = 0;
  std::size_t stale_epochs_ = 0;
};

}  // namespace

void train_by_minibatches(Objective& objective, Monitor& monitor, Outcome& outcome) {
  outcome.status = MinibatchRun(objective, monitor, outcome).run();
}

}  // namespace talweg::training
