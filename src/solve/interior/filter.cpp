// The filter line search, with second-order corrections. Equation numbers and constants are those
// of Wächter and Biegler (2006).
#include "solve/interior/filter.hpp"

namespace talweg::descent {
namespace {

// The shares of the violation by which it, or the objective, must fall (18).
constexpr double violation_margin = 1e-5;
constexpr double objective_margin = 1e-8;
// The powers in the switching condition (19).
constexpr double violation_power = 1.1;
constexpr double objective_power = 2.3;

Barrier::Merit with_margins(Barrier::Merit merit) {
  return {(1 - violation_margin) * merit.violation,
          merit.objective - objective_margin * merit.violation};
}

}  // namespace

bool FilterSearch::admits(Barrier::Merit merit) const {
  return merit.violation <= most_violation_ && std::isfinite(merit.objective) &&
         std::ranges::all_of(entries_, [&](Barrier::Merit entry) {
           return merit.violation < entry.violation || merit.objective < entry.objective + noise_;
         });
}

void FilterSearch::add(Barrier::Merit merit) { entries_.push_back(with_margins(merit)); }

bool FilterSearch::aims_at_objective(double share) const {
  return slope_ < 0 &&
         share * std::pow(-slope_, objective_power) > std::pow(here_.violation, violation_power);
}

// (23)
double FilterSearch::shortest_share() const {
  constexpr double safety = 0.05;
  double share = violation_margin;
  if (slope_ < 0) share = std::min(share, objective_margin * here_.violation / -slope_);
  if (slope_ < 0 && here_.violation <= small_violation_) {
    share = std::min(
        share, std::pow(here_.violation, violation_power) / std::pow(-slope_, objective_power));
  }
  return std::max(safety * share, epsilon);
}

// A corrected step is judged by the share of the step that it corrects.
bool FilterSearch::takes(Barrier& barrier, const Barrier::Step& step, double share,
                         double judged_share) {
  // A step that lowers the violation may still not raise the objective by over this factor.
  constexpr double most_rise = 1e5;
  trial_ = barrier.try_step(step, share);
  const double rise = trial_.objective - here_.objective;
  const bool aimed = aims_at_objective(judged_share);
  const bool armijo = rise <= armijo_share * judged_share * slope_ + noise_;
  const Barrier::Merit goal = with_margins(here_);
  const bool improves =
      aimed && here_.violation <= small_violation_
          ? armijo
          : trial_.violation < goal.violation || trial_.objective <= goal.objective + noise_;
  if (!improves || rise > most_rise * std::max(10.0, std::abs(here_.objective)))
    return barred_ = false;
  if (!admits(trial_)) {
    barred_ = true;
    return false;
  }
  if (!barrier.accept(step, share)) return false;
  if (!aimed || !armijo) add(here_);
  return true;
}

// Where the constraints' curvature spoils a step, aims again from the residuals that it left (27).
bool FilterSearch::takes_correction(Barrier& barrier, double share) {
  constexpr int most_corrections = 4;
  constexpr double least_progress = 0.99;
  if (!(trial_.violation >= here_.violation) || here_.violation + trial_.violation == 0)
    return false;
  Vector residuals(barrier.residuals().begin(), barrier.residuals().end());
  double taken = share;
  for (int round = 0; round < most_corrections; ++round) {
    const double before = trial_.violation;
    move_along(barrier.trial_residuals, taken, residuals, residuals);
    if (!all_finite(residuals) || !barrier.solve(residuals, correction_)) break;
    taken = barrier.longest(correction_);
    if (takes(barrier, correction_, taken, share)) return true;
    if (!(trial_.violation <= least_progress * before)) break;
  }
  return false;
}

FilterSearch::Result FilterSearch::search(Barrier& barrier, const Barrier::Step& step) {
  // A filter that keeps cutting steps short, or bars them all, is emptied, a few times at most
  // (section 3.2).
  constexpr int most_barred = 5;
  constexpr int most_resets = 5;
  here_ = barrier.merit();
  slope_ = barrier.slope_along(step);
  // Rounding errors add up as the root of the number of terms.
  const double terms = std::sqrt(static_cast<double>(step.primal.size()));
  noise_ = epsilon * ((10 + terms) * std::abs(here_.objective) +
                      10 * norm(barrier.multipliers()) * largest(barrier.x()));
  const double longest = barrier.longest(step);
  const In move = In(step.primal).first(barrier.x().size());
  const bool unmoved = largest(move) <= 100 * epsilon * largest(barrier.x());
  const bool short_step = largest(move) <= 1e-6 * largest(barrier.x());
  if ((unmoved || (short_step && std::abs(slope_) <= noise_)) &&
      barrier.infeasibility() <= rough_feasibility &&
      std::isfinite(barrier.try_step(step, longest).objective) && barrier.accept(step, longest)) {
    return Result::negligible;
  }
  barred_ = false;
  bool was_barred = false;
  const double shortest = std::min(shortest_share(), longest);
  for (int cuts = 0; std::ldexp(longest, -cuts) >= shortest; ++cuts) {
    const double share = std::ldexp(longest, -cuts);
    if (!takes(barrier, step, share, share) && !(cuts == 0 && takes_correction(barrier, share))) {
      was_barred = was_barred || barred_;
      continue;
    }
    barred_searches_ = barred_ ? barred_searches_ + 1 : 0;
    if (barred_searches_ >= most_barred && resets_++ < most_resets) {
      barred_searches_ = 0;
      clear();
    }
    // Among equally good points, rounding error alone makes long steps.
    const bool idle =
        std::abs(slope_) <= 100 * noise_ && barrier.infeasibility() <= feasibility_tolerance;
    return idle ? Result::negligible : Result::moved;
  }
  if (!was_barred || resets_++ >= most_resets) return Result::failed;
  clear();
  return search(barrier, step);
}

}  // namespace talweg::descent
