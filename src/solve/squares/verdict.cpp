// Whether a point is a minimum: every parameter has an effect, the point is stationary, and it is
// not a saddle.
#include "solve/squares/verdict.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace talweg::squares {
namespace {

using Group = std::vector<int>;

// The linear model describes a parameter if the squared norm of its column stays within this
// factor, over this share of the change that would just show in the residuals.
constexpr double steady_factor = 100;
constexpr double steady_share = 0.01;

enum class Effect {
  /// The linear model fails at once, but the cost rises on both sides, as a² does at 0.
  pinned,
  plateau,
  descends,
};

// A probe costs a whole evaluation, so a large problem must move several parameters in each, as
// differences do (Curtis, Powell and Reid, 1974). The first go alone, since shared parameters come
// first, and neighbours, which tend to act on the same rows, never go together.
std::vector<Group> probe_groups(const Group& parameters) {
  constexpr std::size_t alone = 32;
  std::vector<Group> groups(std::min(parameters.size(), 2 * alone));
  for (std::size_t k = 0; k < parameters.size(); ++k)
    groups[k < alone ? k : alone + k % alone].push_back(parameters[k]);
  return groups;
}

template <class Distance>
std::vector<double> move_of(const Iterate& at, const Group& group, Distance distance) {
  std::vector<double> move(at.point.size());
  for (const int i : group) move[i] = distance(i);
  return move;
}

// The change in one parameter that the linear model says would just show in the residuals.
double visible_change(const Iterate& at, int i, double visible_cost) {
  return std::sqrt(visible_cost / at.model->diagonal(i));
}

double visible_cost_of(const Iterate& at) { return std::max(at.variance(), 1e8 * at.rounding()); }

// Takes out of the group those that the linear model describes.
void clear_steady(Iterate& at, Group& group) {
  const double visible = visible_cost_of(at);
  const auto has_slope = [&](int i) { return at.model->diagonal(i) > 0; };
  if (std::ranges::none_of(group, has_slope)) return;
  const std::vector<double> move = move_of(at, group, [&](int i) {
    return has_slope(i) ? steady_share * visible_change(at, i, visible) : 0;
  });
  if (group.size() == 1 && at.problem.evaluator.has_cheap_cost() &&
      std::abs(at.curvature_ratio(move, 1) - 1) < 0.5)
    group.clear();
  for (const double side : {1, -1}) {
    if (std::ranges::none_of(group, has_slope)) return;
    at.slopes_along(move, side);
    std::erase_if(group, [&](int i) {
      const double ratio = at.trial_model->diagonal(i) / at.model->diagonal(i);
      return at.probed[i] != at.point[i] && ratio > 1 / steady_factor && ratio < steady_factor;
    });
  }
}

// The cost is level at the point and higher after `move`. A parameter with no slope, such as the
// place of a step, can jump to a lower level in between: this looks at the nearest jump.
bool dips_before(Iterate& at, std::span<const double> move, double side, double noise) {
  constexpr int halvings = 12;
  Interval bracket = {0, 1};
  for (int halving = 0; halving < halvings; ++halving) {
    const double middle = (bracket.lower + bracket.upper) / 2;
    const double cost = at.cost_along(move, side * middle);
    if (cost < at.cost - noise) return true;
    (cost <= at.cost + noise ? bracket.lower : bracket.upper) = middle;
  }
  return false;
}

// Moves by shares of each value, and then, for a value near zero, by plain numbers.
Effect effect_of(Iterate& at, const Group& group) {
  constexpr std::array<std::array<double, 2>, 4> reaches = {
      {{0.01, 0}, {0.3, 0}, {0, 1e-3}, {0, 1}}};
  const double noise = clear_of_rounding * at.noise();
  int sides_that_rise = 0;
  for (const double side : {1, -1}) {
    bool rises = false;
    for (const auto& reach : reaches) {
      const auto distance = [&](int i) { return reach[0] * std::abs(at.point[i]) + reach[1]; };
      const std::vector<double> move = move_of(at, group, distance);
      const double cost = at.cost_along(move, side);
      rises = cost > at.cost + noise;
      if (cost < at.cost - noise ||
          (rises && at.model->diagonal(group[0]) == 0 && dips_before(at, move, side, noise)))
        return Effect::descends;
      if (rises) break;
    }
    const bool blocked =
        at.point[group[0]] == (side > 0 ? at.problem.upper : at.problem.lower)[group[0]];
    sides_that_rise += static_cast<int>(rises || blocked);
  }
  return sides_that_rise == 2 ? Effect::pinned : Effect::plateau;
}

// Holds the parameters that the linear model does not describe. Finds `flat` if all the nonlinear
// ones lie on a plateau, and `minimum` if nothing speaks against one. Only if it may `resume` does
// it stop at a reason to go on descending.
Verdict find_effects(Iterate& at, bool resume) {
  const Problem& problem = at.problem;
  Verdict verdict = {Verdict::minimum, std::vector<char>(at.point.size())};
  const double visible = visible_cost_of(at);
  Group doubtful;
  for (int i = 0; i < at.model->size(); ++i) {
    if (problem.lower[i] == problem.upper[i]) {
      verdict.held[i] = held_by_bounds;
    } else if (!(at.model->diagonal(i) > 0 &&
                 (problem.linear[i] != 0 ||
                  visible_change(at, i, visible) <= std::abs(at.point[i])))) {
      doubtful.push_back(i);
    }
  }
  if (doubtful.size() > std::max<std::size_t>(2, problem.evaluator.calls_in_fold()))
    clear_steady(at, doubtful);
  std::ptrdiff_t on_plateau = 0;
  for (Group& group : probe_groups(doubtful)) {
    clear_steady(at, group);
    if (group.empty()) continue;
    const Effect effect = effect_of(at, group);
    if (resume && effect == Effect::descends)
      return {Verdict::lower_nearby, std::move(verdict.held)};
    for (const int i : group) {
      // A linear or a vast parameter that acts but shows no slope has a column too small to square.
      const bool underflows = problem.linear[i] != 0 || std::abs(at.point[i]) > 1e100;
      if (resume && effect == Effect::pinned && underflows && group.size() == 1)
        return {Verdict::slope, std::move(verdict.held)};
      verdict.held[i] = 1;
      on_plateau += effect != Effect::pinned && problem.amplitudes[i] == 0 ? 1 : 0;
    }
  }
  if (on_plateau > 0 && on_plateau == std::ranges::count(problem.amplitudes, 0))
    verdict.finding = Verdict::flat;
  verdict.determination = at.model->determine(verdict.held);
  return verdict;
}

// Holds each parameter whose slope changes sign across a distance in which curvature could not
// change it so much. Returns whether there was any.
bool hold_kinks(Iterate& at, std::span<char> held) {
  const double visible = visible_cost_of(at);
  Group candidates;
  for (int i = 0; i < at.model->size(); ++i) {
    if (held[i] == 0 && at.problem.linear[i] == 0) candidates.push_back(i);
  }
  bool found = false;
  for (const Group& group : probe_groups(candidates)) {
    const std::vector<double> move = move_of(at, group, [&](int i) {
      return std::max(1e-6 * visible_change(at, i, visible), 16 * epsilon * std::abs(at.point[i]));
    });
    if (std::isnan(at.slopes_along(move, -1))) continue;
    const std::vector<double> below =
        move_of(at, group, [&](int i) { return at.trial_model->gradient(i); });
    if (std::isnan(at.slopes_along(move, 1))) continue;
    for (const int i : group) {
      const double above = at.trial_model->gradient(i);
      held[i] =
          static_cast<char>(below[i] < 0 && above > 0 &&
                            above - below[i] > steady_factor * move[i] * at.model->diagonal(i));
      found = found || held[i] != 0;
    }
  }
  return found;
}

// A Gauss-Newton step would move the parameters by under a thousandth of their errors.
bool is_stationary(Iterate& at, std::span<const char> held, double tolerance) {
  constexpr double share_of_variance = 1e-6;
  const std::size_t size = at.point.size();
  std::vector<double> memory(2 * size);
  const std::span penalty = std::span(memory).first(size);
  const std::span step = std::span(memory).last(size);
  for (int i = 0; i < at.model->size(); ++i) penalty[i] = held[i] != 0 || at.is_blocked(i) ? -1 : 0;
  at.model->solve(penalty, step);
  const double requested = tolerance * std::max(2 * tolerance, 0.02) * at.inlier_share() * at.cost;
  return at.model->decrease(step) <=
         std::max({share_of_variance * at.variance(), requested, clear_of_rounding * at.noise()});
}

// Nothing lies below a cost of zero.
bool is_exact(const Iterate& at) {
  return at.cost <= std::pow(100 * epsilon, 2) * at.problem.data_squared;
}

}  // namespace

Verdict examine_effects(Iterate& at) {
  Verdict verdict = find_effects(at, false);
  if (is_exact(at)) verdict.finding = Verdict::minimum;
  return verdict;
}

Verdict examine(Iterate& at, double tolerance, bool is_convex) {
  Verdict verdict = find_effects(at, true);
  const auto conclude = [&](Verdict::Finding finding) {
    verdict.finding = finding;
    return std::move(verdict);
  };
  if (verdict.finding != Verdict::minimum && verdict.finding != Verdict::flat) return verdict;
  if (at.model->kind() == Fold::gram && !(verdict.determination.inflation <= most_gram_inflation))
    return conclude(Verdict::needs_factor);
  const bool smooth = is_stationary(at, verdict.held, tolerance);
  if (!smooth && !(hold_kinks(at, verdict.held) && is_stationary(at, verdict.held, tolerance)))
    return conclude(Verdict::slope);
  if (is_exact(at)) return conclude(Verdict::minimum);
  if (verdict.finding == Verdict::minimum && smooth && !is_convex && !at.problem.is_linear() &&
      finds_way_down(at, verdict))
    return conclude(Verdict::lower_nearby);
  return verdict;
}

}  // namespace talweg::squares
