// Looking for negative curvature at a stationary point.
//
// JᵀJ never curves downward, but the true Hessian H can. In coordinates where JᵀJ is the identity,
// H is near the identity at a good fit, so conjugate gradients on H·u = b, with b random, ends in a
// step or two. It cannot shrink the part of b along a downward direction without meeting one.
#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "linalg/conjugate_gradients.hpp"
#include "solve/squares/verdict.hpp"

namespace talweg::squares {
namespace {

bool falls_along(Iterate& at, std::span<const double> step) {
  const double noise = clear_of_rounding * at.noise();
  for (const double reach : {0.3, 0.03, 0.003}) {
    for (const double side : {1, -1}) {
      if (at.cost_along(step, side * reach * std::sqrt(at.cost)) < at.cost - noise - 1e-9 * at.cost)
        return true;
    }
  }
  return false;
}

// A test on costs alone. Along a standard normal b, bᵀ(H - I)b holds a term of at least χ² if there
// is a downward direction, and is then within t of zero with a chance under erf(√t).
bool is_plainly_convex(Iterate& at, const Determination& free) {
  constexpr double allowed_chance = 0.003;
  const std::size_t size = at.point.size();
  const std::size_t most_probes = 2 * at.problem.evaluator.calls_in_fold();
  const double distance = std::max(1e-3 * std::sqrt(at.cost), 1e3 * std::sqrt(at.noise()));
  Random random(0);
  double chance = 0;
  std::vector<double> step(size);
  std::vector<double> draw(free.rank);
  for (std::size_t count = 1; std::pow(chance, most_probes) <= allowed_chance; ++count) {
    for (double& share : draw) share = random.normal();
    at.model->whiten(free, draw, step);
    const double squared = linalg::dot(draw, draw);
    const double excess = squared * (at.curvature_ratio(step, distance / std::sqrt(squared)) - 1);
    if (std::isnan(excess)) return false;
    chance = std::max(chance, std::erf(std::sqrt(std::abs(excess))));
    if (std::pow(chance, count) <= allowed_chance) return true;
  }
  return false;
}

bool finds_negative_curvature(Iterate& at, const Determination& free) {
  constexpr std::size_t most_products = 12;
  // Far below the square of any entry of b.
  constexpr double small_residual = 1e-3;
  if (at.problem.evaluator.has_cheap_cost() && free.rank > 0 && is_plainly_convex(at, free))
    return false;
  Random random(0);
  linalg::Vector b(free.rank);
  for (double& entry : b) entry = random.uniform(0.5, 1.5) * (random.below(2) == 0 ? 1 : -1);
  linalg::ConjugateGradients solver(std::move(b));
  std::vector<double> memory(2 * at.point.size());
  const std::span step = std::span(memory).first(at.point.size());
  const std::span change = std::span(memory).last(at.point.size());
  const double distance = std::max(1e-5 * std::sqrt(at.cost), 1e3 * std::sqrt(at.rounding()));
  for (std::size_t count = 0;
       count < std::min(free.rank, most_products) && solver.left() >= small_residual; ++count) {
    const double length = linalg::norm(solver.direction);
    at.model->whiten(free, solver.direction, step);
    linalg::multiply(step, 1 / length);
    if (std::isnan(at.slopes_along(step, distance))) return false;
    for (int i = 0; i < at.model->size(); ++i)
      change[i] = (at.trial_model->gradient(i) - at.model->gradient(i)) * (length / distance);
    at.model->whiten_gradient(free, change, solver.product);
    if (!(solver.curvature() > 0)) return falls_along(at, step);
    solver.advance();
  }
  return false;
}

}  // namespace

bool finds_way_down(Iterate& at, const Verdict& verdict) {
  std::vector<char> still;
  for (std::size_t i = 0; i < at.point.size(); ++i) {
    if (!at.on_bound(i)) continue;
    if (still.empty()) still = verdict.held;
    still[i] = 1;
  }
  return still.empty() ? finds_negative_curvature(at, verdict.determination)
                       : finds_negative_curvature(at, at.model->determine(still));
}

}  // namespace talweg::squares
