// Least squares from a start to a verdict.
#include "solve/squares/solve.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "core/interrupt.hpp"
#include "core/random.hpp"
#include "solve/squares/descent.hpp"
#include "solve/squares/sampled.hpp"
#include "solve/squares/verdict.hpp"

namespace talweg::squares {
namespace {

// Descends and examines in turn, for as long as the verdict shows a way forward.
Status descend_to_verdict(Iterate& at, Descent& descent, const Settings& settings,
                          Verdict& verdict) {
  constexpr int most_rounds = 12;
  Fold kind = Fold::gram;
  double damping = at.problem.is_linear() || settings.displacement ? 0 : initial_damping;
  std::vector<char> held;
  for (int round = 0; round < most_rounds; ++round) {
    const int outcome = descent.run(kind, damping, held);
    if (interrupted()) return Status::interrupted;
    if (outcome != LmOutcome::settled && outcome != LmOutcome::stuck) return status_after(outcome);
    kind = at.model->kind();
    verdict = examine(at, settings.tolerance, round == 0 && descent.shows_convexity());
    if (interrupted()) return Status::interrupted;
    const NoiseFinding noise = check_noise(at, verdict);
    if (noise == NoiseFinding::swollen_jacobian && verdict.finding == Verdict::minimum)
      return Status::stalled;
    if (noise == NoiseFinding::revised) {
      kind = Fold::qr;
      damping = initial_damping;
      held.clear();
      continue;
    }
    switch (verdict.finding) {
      case Verdict::minimum:
        if (outcome == LmOutcome::settled && verdict.determination.complete())
          descent.take_last_step();
        return Status::converged;
      case Verdict::flat:
        return Status::flat;
      case Verdict::needs_factor:
        kind = Fold::qr;
        damping = 0;
        break;
      case Verdict::lower_nearby:
        std::ranges::copy(at.probed, at.point.begin());
        damping = initial_damping;
        held.clear();
        break;
      case Verdict::slope:
        if (held == verdict.held) return Status::stalled;
        held = verdict.held;
        damping = initial_damping;
    }
  }
  return Status::stalled;
}

// Rounding moves the whole answer by about ε·κ·(1 + κ·|r|/|y|), where κ² is the inflation. A small
// term loses more of its own digits, which shows if the data have no noise to hide it.
bool has_lost_digits(const Iterate& at, const Determination& found, double tolerance) {
  constexpr double nonzero_spread = 0.01;
  const double misfit = std::sqrt(at.cost / std::max(at.cost, at.problem.data_squared));
  if (epsilon * (std::sqrt(found.inflation) + found.inflation * misfit) > 0.01 * tolerance)
    return true;
  const double rounding = at.rounding();
  if (at.cost > clear_of_rounding * rounding) return false;
  for (std::size_t i = 0; i < at.point.size(); ++i) {
    const double spread = std::sqrt(rounding * found.variance(i)) / std::abs(at.point[i]);
    if (spread > tolerance && spread < nonzero_spread) return true;
  }
  return false;
}

// Steps on a gradient in extended precision win lost digits back (Björck, 1987).
void refine(Iterate& at, const Determination& found, double tolerance) {
  const std::size_t size = at.point.size();
  if (!found.complete() || found.whitening.empty() || !has_lost_digits(at, found, tolerance))
    return;
  for (std::size_t i = 0; i < size; ++i) {
    if (at.on_bound(i)) return;
  }
  std::vector<double> gradient(size + 1);
  std::vector<double> point = at.point;
  double last_decrease = infinity;
  for (int round = 0; round < 8 && at.problem.evaluator.precise_gradient(point, gradient);
       ++round) {
    std::vector<double> step(size);
    double decrease = 0;
    for (std::size_t k = 0; k < size; ++k) {
      const double* column = &found.whitening[k * size];
      long double slope = 0;
      for (std::size_t i = 0; i < size; ++i)
        slope += static_cast<long double>(column[i]) * gradient[i];
      decrease += static_cast<double>(slope * slope);
      for (std::size_t i = 0; i < size; ++i) step[i] -= column[i] * static_cast<double>(slope);
    }
    // Rounding the parameters to doubles keeps the decrease from ever reaching zero.
    if (!(decrease <= last_decrease + at.rounding()) || !(gradient[size] <= at.cost + at.noise()))
      return;
    at.point = point;
    at.cost = gradient[size];
    if (round > 1 && decrease > 0.5 * last_decrease) return;
    last_decrease = decrease;
    bool slight = true;
    for (std::size_t i = 0; i < size; ++i) {
      slight = slight && std::abs(step[i]) <= tolerance * std::abs(point[i]);
      point[i] = std::clamp(point[i] + step[i], at.problem.lower[i], at.problem.upper[i]);
    }
    if (slight) {
      at.point = point;
      return;
    }
  }
}

// Along null directions the verdict sees no curvature. Two peaks that start alike stay alike, and
// only a run from a nudged point shows whether parting them helps.
std::vector<double> nudged(const Problem& problem, const Solution& solution) {
  const Determination& found = solution.determination;
  std::vector<double> point = solution.point;
  Random random(0);
  for (std::size_t first = 0; first < found.null_directions.size(); first += point.size()) {
    const double amount = random.uniform(0.05, 0.15) * std::sqrt(solution.cost);
    for (std::size_t i = 0; i < point.size(); ++i) {
      point[i] = std::clamp(point[i] + amount * found.null_directions[first + i], problem.lower[i],
                            problem.upper[i]);
    }
  }
  return point;
}

Solution solution_at(Iterate& at, const Descent& descent, Status status, Verdict verdict = {}) {
  const bool judged = status == Status::converged || status == Status::flat;
  const double noise = at.noise();
  return {status,
          std::move(at.point),
          at.cost,
          noise,
          descent.iterations(),
          at.evaluations,
          judged ? std::move(verdict.determination) : Determination()};
}

class TextbookStop final : public StopRule {
 public:
  explicit TextbookStop(const TextbookRules& rules) : rules_(rules) {}

  bool is_met(const Iterate& at, const Trial& trial) override {
    const auto meets = [&](std::string_view what, double size, std::string_view rule,
                           std::optional<double> limit) {
      if (!(limit && size <= *limit)) return false;
      message = fmt::format("Stopped because {} is within {} = {:g}.", what, rule, *limit);
      return true;
    };
    return trial.accepted &&
           (meets("the norm of the gradient", gradient_norm(at), "gtol", rules_.gtol) ||
            meets("the norm of the step", trial.length, "xtol", rules_.xtol) ||
            meets("the change in the objective", std::abs(trial.decrease), "ftol", rules_.ftol));
  }

  // Less the parts that press on a bound.
  static double gradient_norm(const Iterate& at) {
    double norm = 0;
    for (int i = 0; i < at.model->size(); ++i) {
      if (!at.is_blocked(i)) norm = std::hypot(norm, 2 * at.model->gradient(i));
    }
    return norm;
  }

  std::string message;

 private:
  const TextbookRules& rules_;
};

}  // namespace

Solution descend(const Problem& problem, std::span<const double> start, const Settings& settings,
                 std::span<const char> held) {
  Iterate at(problem, start);
  Descent descent(at, settings);
  const int outcome = descent.run(Fold::gram, problem.is_linear() ? 0 : initial_damping, held);
  if (outcome == LmOutcome::settled) descent.take_last_step();
  return solution_at(at, descent, status_after(outcome));
}

Solution solve_once(const Problem& problem, std::span<const double> start,
                    const Settings& settings) {
  problem.evaluator.expect_noise(0);
  Iterate at(problem, start);
  Descent descent(at, settings);
  Verdict verdict;
  const Status status = descend_to_verdict(at, descent, settings, verdict);
  if (status == Status::converged) refine(at, verdict.determination, settings.tolerance);
  return solution_at(at, descent, status, std::move(verdict));
}

Solution solve_by_rules(Problem problem, std::span<const double> start, std::size_t max_iterations,
                        const TextbookRules& rules, std::string& message) {
  // The steps are the textbook's too, with no parameter treated apart.
  const std::vector<char> none(start.size());
  const std::span<const char> linear = std::exchange(problem.linear, none);
  const Settings settings = {.tolerance = 0, .max_iterations = max_iterations};
  TextbookStop rule(rules);
  Iterate at(problem, start);
  Descent descent(at, settings, &rule);
  Status status = status_after(descent.run(Fold::qr));
  problem.linear = linear;
  if (status != Status::converged && status != Status::stalled)
    return solution_at(at, descent, status);
  // A descent that can go no further has taken a step of zero.
  if (rule.message.empty() && !rule.is_met(at, {true, 0, 0})) {
    message = fmt::format(
        "No step lowers the objective, but the norm of the gradient, {:.3g}, is above gtol. Raise "
        "gtol, or leave it out to use the default rule.",
        TextbookStop::gradient_norm(at));
    return solution_at(at, descent, Status::stalled);
  }
  Verdict verdict = examine_effects(at);
  status = verdict.finding == Verdict::flat ? Status::flat : Status::converged;
  if (status == Status::converged) message = std::move(rule.message);
  return solution_at(at, descent, status, std::move(verdict));
}

Solution solve(const Problem& problem, std::span<const double> start, const Settings& settings) {
  if (std::optional<Solution> found = solve_by_sample(problem, start, settings))
    return std::move(*found);
  Solution best = solve_once(problem, start, settings);
  if (is_sound(best) || best.status == Status::not_finite || best.status == Status::interrupted ||
      problem.is_linear()) {
    return best;
  }
  Settings best_settings = settings;
  if (std::ranges::count(problem.linear, 1) > 0) {
    Settings other = settings;
    other.projecting = !settings.projecting;
    if (keep_better(best, solve_once(problem, start, other))) best_settings = other;
  }
  best_settings.project_start = false;
  if (best.status == Status::iteration_limit) {
    best_settings.max_iterations *= 10;
    keep_better(best, solve_once(problem, best.point, best_settings));
  }
  while (best.status == Status::converged && !best.determination.null_directions.empty()) {
    Solution next = solve_once(problem, nudged(problem, best), best_settings);
    const bool lower = next.cost < 0.99 * best.cost;
    if (!keep_better(best, std::move(next)) || !lower) break;
  }
  if (interrupted()) best.status = Status::interrupted;
  return best;
}

bool is_better(const Solution& challenger, const Solution& holder) {
  if (std::isnan(challenger.cost) || std::isnan(holder.cost)) return !std::isnan(challenger.cost);
  constexpr double least_gain = 1e-7;
  const double margin =
      least_gain * holder.cost + clear_of_rounding * std::min(holder.noise, challenger.noise);
  // A cost that is low only by the rounding of vast, cancelling terms must not win.
  const double gain = (holder.cost + holder.noise) - (challenger.cost + challenger.noise);
  if (std::abs(gain) > margin) return gain > 0;
  const auto soundness = [](const Solution& s) {
    return is_sound(s) ? 2 : s.status == Status::converged ? 1 : 0;
  };
  return soundness(challenger) > soundness(holder);
}

bool keep_better(Solution& holder, Solution challenger) {
  holder.iterations = challenger.iterations += holder.iterations;
  holder.evaluations = challenger.evaluations += holder.evaluations;
  const bool better = holder.point.empty() || is_better(challenger, holder);
  if (better) holder = std::move(challenger);
  return better;
}

}  // namespace talweg::squares
