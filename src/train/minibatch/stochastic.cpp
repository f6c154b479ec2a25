// Training by minibatches: the epochs, their rates, and when to stop.
//
// After each epoch a pass over all the rows gives the true objective and gradient. With the
// curvature they tell how far the optimum is, so the verdict does not rest on the method's own
// progress.
#include "train/minibatch/stochastic.hpp"

#include <fmt/format.h>

#include <numbers>
#include <optional>

#include "core/text.hpp"
#include "train/minibatch/metric.hpp"
#include "train/newton/dependence.hpp"
#include "train/newton/newton.hpp"
#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

constexpr double default_gap = 2e-4;

std::size_t chosen_batch_size(const Store& store, const TrainOptions& options) {
  if (options.batch_size) return std::min(*options.batch_size, store.rows());
  if (options.method == Method::gd) return store.rows();
  const std::size_t usual = std::clamp<std::size_t>(store.rows() / 64, 1, 5 * block_rows);
  if (!store.sparse() || options.method == Method::sgd) return usual;
  // These rules touch every column at each step, so a batch should have about as many entries.
  return std::clamp(store.width() / (store.entries() / store.rows() + 1), usual,
                    std::max(store.rows() / 16, usual));
}

std::size_t chosen_epochs(const Store& store, const TrainOptions& options) {
  constexpr std::size_t entries_to_visit = 1'000'000'000;
  const std::size_t work = store.entries() + 16 * (store.rows() + store.width());
  if (options.epochs) return std::min(*options.epochs, options.max_iter.value_or(*options.epochs));
  return options.max_iter.value_or(std::clamp<std::size_t>(entries_to_visit / work, 100, 10'000));
}

// Decorrelating costs two triangular products for each batch.
bool worth_whitening(const Objective& objective, std::size_t batch_size) {
  const std::size_t per_batch =
      batch_size * (objective.store.entries() / objective.store.rows() + 1);
  return !objective.wide() &&
         objective.size() * objective.size() <= std::max<std::size_t>(32 * per_batch, 1 << 14);
}

Pages curvature_sample(Objective& objective) {
  Pages sample = objective.sample(200);
  return represents_all(objective, sample) ? sample : objective.all;
}

double schedule_factor(RateSchedule schedule, double done, double epochs) {
  if (schedule == RateSchedule::inverse) return 1 / (1 + done);
  if (schedule == RateSchedule::inverse_sqrt) return 1 / std::sqrt(1 + done);
  return schedule == RateSchedule::cosine ? (1 + std::cos(std::numbers::pi * done / epochs)) / 2
                                          : 1;
}

struct Visit {
  Vector point;
  Evaluation at;
};

class MinibatchRun {
 public:
  MinibatchRun(Objective& objective, const TrainOptions& options, Monitor& monitor,
               Outcome& outcome)
      : objective_(objective),
        options_(options),
        monitor_(monitor),
        outcome_(outcome),
        store_(objective.store),
        schedule_(options.schedule != RateSchedule::automatic ? options.schedule
                  : options.step                              ? RateSchedule::constant
                                                              : RateSchedule::adaptive),
        batch_size_(chosen_batch_size(store_, options)),
        most_epochs_(chosen_epochs(store_, options)),
        epochs_(store_, objective.survey.weight / static_cast<double>(store_.rows()),
                std::max<std::size_t>(options.memory, 1 << 22)),
        rule_(options.method, options.step ? objective.size() : 0, momentum_) {
    outcome.batch_size = batch_size_;
    best_.point = options.step ? Vector(objective.size()) : objective.null_point();
  }

  Status run() {
    sample_ = curvature_sample(objective_);
    // A first epoch needs the gradient only roughly, unless it decides which coefficients stay
    // zero.
    sampled_ = !options_.step && !objective_.has_l1 && sample_.size() < objective_.all.size();
    Evaluation first =
        objective_.evaluate(sampled_ ? sample_ : objective_.all, best_.point, Detail::gradient);
    if (sampled_) first.value = first.means.loss = objective_.null_value();
    best_.at = std::move(first);
    if (!std::isfinite(best_.at.value)) return Status::not_finite;
    first_value_ = best_.at.value;
    iterate_ = best_.point;
    arrive(best_, unknown);
    choose_rate();
    const bool stops_early = !options_.epochs || options_.tolerance || options_.holdout > 0;
    for (; outcome_.iterations < most_epochs_;) {
      if (stops_early && !sampled_ &&
          (near_optimum() || separates(false) || stale_epochs_ >= patience_))
        break;
      if (!take_epoch()) return Status::diverged;
      if (rate_ < 1e-12 * highest_rate_) break;
    }
    if (options_.step && here_.at.value > 2 * first_value_) return Status::diverged;
    return verdict();
  }

  /// The textbook's answer is its last iterate, unless it failed.
  void hand_over() {
    const bool ended = outcome_.status != Status::diverged &&
                       outcome_.status != Status::interrupted &&
                       outcome_.status != Status::not_finite;
    Visit& chosen = !best_held_out_.point.empty() ? best_held_out_
                    : ended && options_.step      ? here_
                                                  : best_;
    outcome_.point = std::move(chosen.point);
    outcome_.at = std::move(chosen.at);
  }

 private:
  void arrive(Visit visit, double rate) {
    here_ = std::move(visit);
    if (here_.at.value < best_.at.value) best_ = here_;
    metric_.reset();
    monitor_.record(here_.point, here_.at.value, rate);
    const double held_out = monitor_.history.back().holdout_loss;
    if (std::isnan(held_out)) return;
    stale_epochs_ = held_out < least_held_out_ ? 0 : stale_epochs_ + 1;
    if (stale_epochs_ > 0) return;
    least_held_out_ = held_out;
    best_held_out_ = here_;
  }

  const Metric& metric() {
    if (!metric_)
      metric_.emplace(objective_, sample_, here_.point, here_.at.gradient,
                      worth_whitening(objective_, batch_size_));
    return *metric_;
  }

  // A batch's curvature is about the mean's plus the trace over the batch size, and steps are
  // stable below twice its inverse. A long epoch has the steps to spare for a lower rate, and so
  // less noise.
  void choose_rate() {
    rate_ = highest_rate_ = options_.step.value_or(0);
    if (options_.step) return;
    const auto batch = static_cast<double>(batch_size_);
    const double steps = static_cast<double>(store_.rows()) / batch;
    const double spread = static_cast<double>(metric().variables()) *
                          (1 / batch - 1 / static_cast<double>(store_.rows()));
    highest_rate_ = 0.5 / (metric().largest_curvature() + spread);
    rate_ = std::min({highest_rate_, 200 / steps, 1.5 * batch / metric().leverage()});
  }

  EpochPlan plan(double rate) const {
    const auto number = static_cast<double>(outcome_.iterations);
    return {.loss = objective_.loss,
            .method = options_.method,
            .batch_size = batch_size_,
            .full_last_batch = options_.step.has_value(),
            .shuffle = options_.shuffle,
            .seed = options_.seed,
            .number = outcome_.iterations,
            .rate =
                [=, this](double done) {
                  return rate * schedule_factor(schedule_, number + done,
                                                static_cast<double>(most_epochs_));
                },
            .average_from = options_.step ? 0 : 0.5};
  }

  Vector textbook_epoch() {
    const std::size_t width = store_.width();
    Frame frame{.scaling = Scaling::identity(width),
                .intercept = options_.intercept,
                .l2 = Vector(width, options_.l2),
                .slope = Vector(width + 1),
                .l1 = Vector(objective_.has_l1 ? width : 0, options_.l1)};
    frame.l2.push_back(0);
    const Vector mean = epochs_.run(frame, plan(rate_), rule_, iterate_);
    return objective_.survey.scaling.from_user(options_.average.value_or(false) ? mean : iterate_);
  }

  // Each epoch starts afresh, in units that suit the point where the last one ended.
  Vector standardised_epoch() {
    const bool anchored = outcome_.iterations > 0;
    Frame frame = metric().frame(anchored);
    const double curvature = metric().frame_curvature();
    const bool coasts = options_.method == Method::momentum || options_.method == Method::nesterov;
    if (options_.method == Method::adam) {
      // Adam divides by the size of the gradient: its noise, and what is left of the descent.
      const double noise =
          anchored ? 0
                   : metric().noise(here_.at) * (1 / static_cast<double>(batch_size_) -
                                                 1 / static_cast<double>(store_.rows()));
      const double descent = 2 * metric().rough_gap() * curvature /
                             static_cast<double>(std::max<std::size_t>(metric().variables(), 1));
      frame.gradient_unit = std::max(std::sqrt(noise + descent), 1e-300);
    }
    UpdateRule rule(options_.method,
                    frame.whitening.rows > 0 ? frame.whitening.rows : objective_.size(), momentum_);
    Vector point = metric().into_frame(here_.point);
    const Vector mean =
        epochs_.run(frame, plan(rate_ / curvature * (coasts ? 1 - momentum_ : 1)), rule, point);
    return metric().out_of_frame(options_.average.value_or(true) ? mean : point);
  }

  // Returns false if the steps have diverged.
  bool take_epoch() {
    constexpr std::size_t most_rises = 10;
    const double rate = plan(rate_).rate(0);
    Visit next{options_.step ? textbook_epoch() : standardised_epoch()};
    next.at = objective_.evaluate(objective_.all, next.point, Detail::gradient);
    ++outcome_.iterations;
    if (std::exchange(sampled_, false) && !(next.at.value < here_.at.value)) {
      best_.at = here_.at = objective_.evaluate(objective_.all, here_.point, Detail::gradient);
      metric_.reset();
    }
    const bool fell = next.at.value < here_.at.value;
    const bool blew_up = !(next.at.value < 2 * (options_.step ? first_value_ : here_.at.value));
    if (schedule_ == RateSchedule::adaptive ? !fell : blew_up && !options_.step) {
      rate_ *= blew_up ? 0.25 : 0.5;
      iterate_ = objective_.survey.scaling.to_user(here_.point);
      rule_.reset();
      monitor_.record(here_.point, here_.at.value, rate);
      return true;
    }
    if (schedule_ == RateSchedule::adaptive) rate_ = std::min(1.1 * rate_, highest_rate_);
    if (!(next.at.value <= 1e10 * first_value_)) return false;
    rises_ = blew_up && !fell ? rises_ + 1 : 0;
    arrive(std::move(next), rate);
    return rises_ < most_rises;
  }

  bool near_optimum() {
    const double allowed =
        options_.tolerance.value_or(default_gap) * std::max(here_.at.value, 1e-16 * first_value_) +
        objective_.resolution(here_.at);
    const double rough = metric().rough_gap();
    if (!(rough * underestimate_ <= allowed)) return false;
    const double gap = metric().gap();
    if (gap > allowed) underestimate_ = gap / rough;
    return gap <= allowed;
  }

  // Where the curvature here does not show that an optimum exists, the exact method decides.
  bool separates(bool at_end) {
    constexpr std::size_t epochs_before_doubt = 30;
    if (!objective_.may_separate() || separable_) return separable_.value_or(false);
    Outcome exact{.status = Status::unbounded, .escape = here_.point, .complete = true};
    if (objective_.loss.kind != TrainLoss::logistic || here_.at.means.wrong > 0) {
      if (!at_end && outcome_.iterations < epochs_before_doubt) return false;
      exact = metric().shows_optimum() ? Outcome{} : solve_exactly(objective_, {});
      if (exact.status == Status::interrupted) throw Interrupted();
    }
    outcome_.escape = std::move(exact.escape);
    outcome_.complete = exact.complete;
    separable_ = exact.status == Status::unbounded;
    return *separable_;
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
    const double percent = 100 * options_.tolerance.value_or(default_gap);
    if (near) {
      outcome_.message =
          fmt::format("Converged: the objective is within about {:.2g}% of its minimum.", percent);
      return Status::converged;
    }
    outcome_.message = fmt::format(
        "Stopped with the objective about {:.2g} or more above its minimum. {}, or leave out "
        "--method for "
        "the exact optimum.",
        std::min(metric().rough_gap() * underestimate_, here_.at.value),
        options_.step ? "Leave out --step to have it chosen, run more --epochs"
                      : "Run more --epochs");
    return outcome_.iterations < most_epochs_ ? Status::stalled : Status::iteration_limit;
  }

  Objective& objective_;
  const TrainOptions& options_;
  Monitor& monitor_;
  Outcome& outcome_;
  const Store& store_;
  double momentum_ = options_.momentum.value_or(0.9);
  std::size_t patience_ = options_.patience.value_or(5);
  RateSchedule schedule_;
  std::size_t batch_size_;
  std::size_t most_epochs_;
  Epochs epochs_;
  /// The textbook's rule and iterate, in the user's units, which last from one epoch to the next.
  UpdateRule rule_;
  Vector iterate_;
  Pages sample_;
  Visit here_;
  Visit best_;
  Visit best_held_out_;
  std::optional<Metric> metric_;
  std::optional<bool> separable_;
  double first_value_ = unknown;
  double least_held_out_ = infinity;
  double rate_ = 0;
  double highest_rate_ = 0;
  /// How far too low the rough gap has been found.
  double underestimate_ = 1;
  /// Whether the gradient here is only that of the sample.
  bool sampled_ = false;
  std::size_t rises_ = 0;
  std::size_t stale_epochs_ = 0;
};

}  // namespace

Outcome train_by_minibatches(Objective& objective, const TrainOptions& options, Monitor& monitor) {
  Outcome outcome;
  MinibatchRun run(objective, options, monitor, outcome);
  try {
    outcome.status = run.run();
  } catch (const Interrupted&) {
    outcome.status = Status::interrupted;
  }
  run.hand_over();
  return outcome;
}

}  // namespace talweg::training
