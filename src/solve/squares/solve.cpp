// Least squares from a start to a verdict.
#include "solve/squares/solve.hpp"

#include <cmath>

#include "core/interrupt.hpp"
#include "core/random.hpp"
#include "solve/squares/descent.hpp"
#include "solve/squares/noise.hpp"
#include "solve/squares/verdict.hpp"

namespace talweg::squares {
namespace {

constexpr double initial_damping = 1e-3;

bool all_linear(const Problem& problem) { return std::ranges::count(problem.linear, 0) == 0; }

// Descends and examines in turn, for as long as the verdict shows a way forward.
Status descend_to_verdict(Site& site, Descent& descent, const Settings& settings,
                          Verdict& verdict) {
  constexpr int most_rounds = 12;
  Fold kind = Fold::gram;
  double damping = all_linear(site.problem) ? 0 : initial_damping;
  std::vector<char> held;
  for (int round = 0; round < most_rounds; ++round) {
    const int outcome = descent.run(kind, damping, held);
    if (outcome == LmOutcome::running || interrupted()) return Status::interrupted;
    if (outcome == LmOutcome::not_finite) return Status::not_finite;
    if (outcome == LmOutcome::out_of_iterations) return Status::iteration_limit;
    kind = site.model.kind();
    verdict = examine(site, settings.tolerance);
    if (interrupted()) return Status::interrupted;
    const NoiseFinding noise = check_noise(site, verdict);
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
        std::ranges::copy(site.probed, site.point.begin());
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

// Rounding moves the answer by about ε·κ·(1 + κ·|r|/|y|), where κ² is the inflation. Where that
// matters, steps on a gradient in extended precision win the digits back (Björck, 1987).
void refine(Site& site, const Determination& found, double tolerance) {
  const double misfit = std::sqrt(site.cost / std::max(site.cost, site.problem.data_squared));
  const double error = epsilon * (std::sqrt(found.inflation) + found.inflation * misfit);
  const std::size_t size = site.point.size();
  if (!(error > 0.01 * tolerance) || !found.complete()) return;
  for (std::size_t i = 0; i < size; ++i) {
    if (site.on_bound(i)) return;
  }
  std::vector<double> gradient(size + 1);
  std::vector<double> point = site.point;
  double last_decrease = infinity;
  for (int round = 0; round < 8 && site.problem.residuals.precise_gradient(point, gradient);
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
    if (!(decrease <= last_decrease + site.rounding()) ||
        !(gradient[size] <= site.cost + site.noise()))
      return;
    site.point = point;
    site.cost = gradient[size];
    if (round > 1 && decrease > 0.5 * last_decrease) return;
    last_decrease = decrease;
    bool slight = true;
    for (std::size_t i = 0; i < size; ++i) {
      slight = slight && std::abs(step[i]) <= tolerance * std::abs(point[i]);
      point[i] = std::clamp(point[i] + step[i], site.problem.lower[i], site.problem.upper[i]);
    }
    if (slight) {
      site.point = point;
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

}  // namespace

Solution solve_once(const Problem& problem, std::span<const double> start,
                    const Settings& settings) {
  problem.residuals.expect_noise(0);
  Site site(problem, start);
  Descent descent(site, settings);
  Verdict verdict;
  Solution solution = {.status = descend_to_verdict(site, descent, settings, verdict)};
  if (solution.status == Status::converged) refine(site, verdict.determination, settings.tolerance);
  if (solution.status == Status::converged || solution.status == Status::flat) {
    solution.determination = std::move(verdict.determination);
  }
  solution.cost = site.cost;
  solution.noise = site.noise();
  solution.iterations = descent.iterations();
  solution.evaluations = site.evaluations;
  solution.point = std::move(site.point);
  return solution;
}

Solution solve(const Problem& problem, std::span<const double> start, const Settings& settings) {
  Solution best = solve_once(problem, start, settings);
  if (is_sound(best) || best.status == Status::not_finite || best.status == Status::interrupted ||
      all_linear(problem)) {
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
  while (best.status == Status::converged && !best.determination.complete()) {
    Solution next = solve_once(problem, nudged(problem, best), best_settings);
    const bool lower = next.cost < 0.99 * best.cost;
    if (!keep_better(best, std::move(next)) || !lower) break;
  }
  if (interrupted()) best.status = Status::interrupted;
  return best;
}

bool is_better(const Solution& challenger, const Solution& holder) {
  if (std::isnan(challenger.cost) || std::isnan(holder.cost)) return !std::isnan(challenger.cost);
  const double margin = 1e-7 * holder.cost + 10 * std::min(holder.noise, challenger.noise);
  // A cost that is low only by the rounding of vast, cancelling terms must not win.
  const double gain = (holder.cost + holder.noise) - (challenger.cost + challenger.noise);
  if (std::abs(gain) > margin) return gain > 0;
  const auto standing = [](const Solution& s) {
    return is_sound(s) ? 2 : s.status == Status::converged ? 1 : 0;
  };
  return standing(challenger) > standing(holder);
}

bool keep_better(Solution& holder, Solution challenger) {
  holder.iterations = challenger.iterations += holder.iterations;
  holder.evaluations = challenger.evaluations += holder.evaluations;
  const bool better = is_better(challenger, holder);
  if (better) holder = std::move(challenger);
  return better;
}

}  // namespace talweg::squares
