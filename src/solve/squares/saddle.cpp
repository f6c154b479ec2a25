// Looking for negative curvature at a stationary point.
//
// JᵀJ never curves downward, but the true Hessian H can. In coordinates where JᵀJ is the identity,
// H is near the identity at a good fit, so conjugate gradients on H·u = b, with b random, ends in a
// step or two. It cannot shrink the part of b along a downward direction without meeting one.
#include "solve/squares/saddle.hpp"

#include <cmath>
#include <numeric>

#include "core/random.hpp"

namespace talweg::squares {
namespace {

double inner(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

bool falls_along(Site& site, std::span<const double> step) {
  const double noise = 10 * site.noise();
  for (const double reach : {0.3, 0.03, 0.003}) {
    for (const double side : {1, -1}) {
      if (site.cost_along(step, side * reach * std::sqrt(site.cost)) <
          site.cost - noise - 1e-9 * site.cost)
        return true;
    }
  }
  return false;
}

// A test on costs alone. Along a standard normal b, bᵀ(H - I)b holds a term of at least χ² if there
// is a downward direction, and is then within t of zero with a chance under erf(√t).
bool is_plainly_convex(Site& site, const Determination& free) {
  const std::size_t size = site.point.size();
  const std::size_t most_probes = 2 * site.problem.residuals.calls_in_fold();
  const double distance = std::max(1e-3 * std::sqrt(site.cost), 1e3 * std::sqrt(site.noise()));
  Random random(0);
  double chance = 0;
  std::vector<double> step(size);
  for (std::size_t count = 1; std::pow(chance, most_probes) <= 0.003; ++count) {
    std::ranges::fill(step, 0.0);
    double squared = 0;
    for (std::size_t k = 0; k < free.rank; ++k) {
      const double share = random.normal();
      squared += share * share;
      for (std::size_t i = 0; i < size; ++i) step[i] += free.whitening[k * size + i] * share;
    }
    const double excess = squared * (site.curvature_ratio(step, distance / std::sqrt(squared)) - 1);
    if (std::isnan(excess)) return false;
    chance = std::max(chance, std::erf(std::sqrt(std::abs(excess))));
    if (std::pow(chance, count) <= 0.003) return true;
  }
  return false;
}

bool search(Site& site, const Determination& free) {
  if (site.looks_are_dear() && free.rank > 0 && is_plainly_convex(site, free)) return false;
  constexpr std::size_t most_products = 12;
  const std::size_t size = site.point.size();
  const std::size_t rank = free.rank;
  std::vector<double> memory(3 * rank + size);
  const std::span remainder = std::span(memory).first(rank);
  const std::span direction = std::span(memory).subspan(rank, rank);
  const std::span product = std::span(memory).subspan(2 * rank, rank);
  const std::span step = std::span(memory).last(size);

  Random random(0);
  for (std::size_t k = 0; k < rank; ++k) {
    direction[k] = remainder[k] = random.uniform(0.5, 1.5) * (random.below(2) == 0 ? 1 : -1);
  }
  const double distance = std::max(1e-5 * std::sqrt(site.cost), 1e3 * std::sqrt(site.rounding()));
  for (std::size_t count = 0; count < std::min(rank, most_products); ++count) {
    const double length = std::sqrt(inner(direction, direction));
    std::ranges::fill(step, 0.0);
    for (std::size_t k = 0; k < rank; ++k) {
      const double share = direction[k] / length;
      for (std::size_t i = 0; i < size; ++i) step[i] += free.whitening[k * size + i] * share;
    }
    if (std::isnan(site.look_along(step, distance))) return false;
    for (std::size_t k = 0; k < rank; ++k) {
      double change = 0;
      for (int i = 0; i < site.model.size(); ++i) {
        change += free.whitening[k * size + i] * (site.nearby.gradient(i) - site.model.gradient(i));
      }
      product[k] = change * (length / distance);
    }
    const double curvature = inner(direction, product);
    if (!(curvature > 0)) return falls_along(site, step);

    const double before = inner(remainder, remainder);
    for (std::size_t k = 0; k < rank; ++k) remainder[k] -= before / curvature * product[k];
    const double after = inner(remainder, remainder);
    if (after < 1e-3) return false;
    for (std::size_t k = 0; k < rank; ++k)
      direction[k] = remainder[k] + after / before * direction[k];
  }
  return false;
}

}  // namespace

bool finds_way_down(Site& site, const Verdict& verdict) {
  std::vector<char> still;
  for (std::size_t i = 0; i < site.point.size(); ++i) {
    if (!site.on_bound(i)) continue;
    if (still.empty()) still = verdict.held;
    still[i] = 1;
  }
  return still.empty() ? search(site, verdict.determination)
                       : search(site, site.model.determine(still));
}

}  // namespace talweg::squares
