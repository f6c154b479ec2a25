// The method of multipliers of Powell, Hestenes and Rockafellar. It is slower than SQP, but needs
// no independent constraint gradients, no Hessian and no factor, and runs around any unconstrained
// method.
#include "solve/driver/driver.hpp"
#include "solve/local/local.hpp"
#include "solve/task/linearization.hpp"
#include "solve/task/multiplier.hpp"

namespace talweg::descent {
namespace {

// The objective plus a `Multiplier` term for each constraint.
class Penalized final : public Evaluator {
 public:
  Penalized(const Task& task, In reference, bool with_objective)
      : task_(task), with_objective_(with_objective), estimates_(task.limits.size()) {
    at_.update(task, reference);
    Vector lengths = magnitudes(reference);
    const Vector sizes = at_.sizes(lengths);
    for (std::size_t j = 0; j < estimates_.size(); ++j) {
      const double breach = std::abs(excess(at_.values[j], task.limits[j]));
      const double spread = std::sqrt(static_cast<double>(lengths.size()));
      units_.push_back(magnitude(sizes[j] / spread + breach));
      terms_.push_back({task.limits[j], 0.5 / units_[j] / units_[j]});
    }
    if (!with_objective) return;
    Point point{Vector(reference.begin(), reference.end())};
    task.evaluate(point);
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      lengths[i] *= std::abs(point.gradient[i]) < huge_slope ? point.gradient[i] : 0;
    }
    raise_penalty(10 * (norm(lengths) > 0 ? norm(lengths) : magnitude(point.value)));
  }

  double value(In x) override {
    task_.constraints->values(x, at_.values);
    return (with_objective_ ? task_.objective.value(x) : 0) + penalize();
  }

  double gradient(In x, Out gradient) override {
    std::ranges::fill(gradient, 0);
    const double value = with_objective_ ? task_.objective.gradient(x, gradient) : 0;
    at_.update(task_, x);
    const double extra = penalize();
    add_rows(at_, estimates_, 1, gradient);
    return value + extra;
  }

  void hessian(In x, Matrix& hessian) override {
    if (with_objective_) task_.objective.hessian(x, hessian);
    DenseLinearization dense;
    dense.update(task_, x);
    at_.values = dense.values;
    penalize();
    if (largest(estimates_) > 0) task_.constraints->add_hessian(x, estimates_, hessian);
    for (std::size_t j = 0; j < estimates_.size(); ++j) {
      if (terms_[j].is_active(at_.values[j]))
        hessian.add_outer(2 * terms_[j].weight, dense.jacobian[j], dense.jacobian[j]);
    }
  }

  // The curvature of the constraints comes from a difference of their gradients.
  void hessian_times(In x, In /*gradient*/, In direction, Out product) override {
    std::ranges::fill(product, 0);
    Vector scratch(x.size());
    if (with_objective_) {
      if (!task_.structure.exact_hessian) task_.objective.gradient(x, scratch);
      task_.objective.hessian_times(x, scratch, direction, product);
    }
    at_.update(task_, x);
    penalize();
    const double step = 1e-7 * magnitude(norm(x)) / magnitude(norm(direction));
    move_along(x, step, direction, scratch);
    task_.box.clamp(scratch);
    beside_.update(task_, scratch);
    Vector rates(estimates_.size());
    at_.slopes.times(direction, rates);
    for (std::size_t j = 0; j < rates.size(); ++j)
      rates[j] *= terms_[j].is_active(at_.values[j]) ? 2 * terms_[j].weight : 0;
    std::ranges::fill(scratch, 0);
    add_rows(beside_, estimates_, 1, scratch);
    add_rows(at_, estimates_, -1, scratch);
    move_along(product, 1 / step, scratch, product);
    add_rows(at_, rates, 1, product);
  }

  /// Moves the multipliers to their estimates at x. Returns how far x is from feasibility and
  /// complementarity, in the constraints' units.
  double update_multipliers(In x) {
    task_.constraints->values(x, at_.values);
    double most = 0;
    for (std::size_t j = 0; j < estimates_.size(); ++j) {
      most = std::max(most, terms_[j].miss(at_.values[j]) / units_[j]);
      terms_[j].update(at_.values[j], terms_[j].weight);
    }
    return most;
  }

  void raise_penalty(double factor) {
    for (Multiplier& term : terms_) term.set_weight(factor * term.weight);
  }

  [[nodiscard]] Vector multipliers() const {
    Vector found;
    for (const Multiplier& term : terms_) found.push_back(2 * term.weight * term.shift);
    return found;
  }

 private:
  // out += sign * J' weights
  void add_rows(const Linearization& at, In weights, double sign, Out out) {
    rows_.resize(out.size());
    at.slopes.transposed_times(weights, rows_);
    move_along(out, sign, rows_, out);
  }

  // The sum of the terms at `at_`. Sets `estimates_`.
  double penalize() {
    double sum = 0;
    for (std::size_t j = 0; j < terms_.size(); ++j) {
      estimates_[j] = terms_[j].estimate(at_.values[j]);
      sum += estimates_[j] * terms_[j].excess(at_.values[j]) / 2;
    }
    return sum;
  }

  const Task& task_;
  bool with_objective_;
  std::vector<Multiplier> terms_;
  Vector units_;
  Vector estimates_;
  Vector rows_;
  Linearization at_;
  Linearization beside_;
};

Task unconstrained(const Task& task, Penalized& penalized) {
  Structure structure = task.structure;
  structure.piecewise = true;
  structure.squares = false;
  structure.floor = -infinity;
  return {penalized, task.box, structure};
}

}  // namespace

Outcome augmented_lagrangian(const Task& task, In start, const Settings& settings, double accuracy,
                             Progress& progress) {
  // The penalty is raised whenever a round leaves over this share of the violation.
  constexpr double enough_progress = 0.1;
  constexpr double most_raised = 1e12;
  constexpr int most_rounds = 60;
  Outcome outcome{.method = settings.method, .point = task.point_at({start.begin(), start.end()})};
  progress.begin(start, outcome.point.value, unknown);
  task.objective.care = std::max(task.objective.care, Care::close);
  Penalized penalized(task, start, true);
  penalized.precision = task.objective.precision;
  const Task inner_task = unconstrained(task, penalized);
  Settings inner{
      .method = settings.method, .named = settings.named, .retries = false, .seed = settings.seed};
  int unfinished = 0;
  double raised = 1;
  const auto raise_penalty = [&](double factor) {
    penalized.raise_penalty(factor);
    raised *= factor;
  };
  double before = infinity;
  for (int round = 0; round < most_rounds && raised < most_raised; ++round) {
    inner.tolerance = std::max(std::min(1e-3 * before, 1e-4), settings.tolerance);
    if (settings.max_iterations)
      inner.max_iterations = *settings.max_iterations - progress.iterations();
    Progress steps;
    Outcome next = minimize_locally(inner_task, outcome.point.x, inner, steps);
    Point point = task.point_at(std::move(next.point.x));
    outcome.method = next.method;
    if (next.status == Status::not_finite) {
      outcome.status = next.status;
      break;
    }
    // A penalty that is too soft lets the objective run away outside the feasible set.
    if (next.status == Status::unbounded && point.violation > 10 * rough_feasibility) {
      raise_penalty(100);
      continue;
    }
    // The penalty's steep sides can pass for a pole, which an objective with a floor cannot have.
    if (next.status == Status::unbounded && task.structure.floor > -infinity)
      next.status = Status::stalled;
    outcome.point = std::move(point);
    progress.skip(std::max<std::size_t>(steps.iterations(), 1) - 1);
    progress.advance(outcome.point.x, outcome.point.value, unknown);
    const double distance = penalized.update_multipliers(outcome.point.x);
    const bool met =
        distance <= accuracy && inner.tolerance <= std::max(accuracy, settings.tolerance);
    if (met || next.status == Status::unbounded) {
      outcome.status = next.status;
      outcome.undetermined = std::move(next.undetermined);
      break;
    }
    if (settings.must_stop(progress)) {
      outcome.status = progress.stopped() ? Status::interrupted : Status::iteration_limit;
      break;
    }
    if (next.status == Status::iteration_limit && ++unfinished == 4) break;
    if (distance > enough_progress * before && distance > accuracy) raise_penalty(10);
    before = distance;
  }
  outcome.multipliers = penalized.multipliers();
  outcome.end(outcome.status);
  return outcome;
}

Outcome least_violation(const Task& task, In start, In reference) {
  Penalized penalized(task, reference, false);
  Task inner_task = unconstrained(task, penalized);
  inner_task.structure.floor = 0;
  Progress quiet;
  Settings settings{.method = local_method(task, start.size()), .budget = 500};
  return descend(inner_task, start, settings, quiet);
}

}  // namespace talweg::descent
