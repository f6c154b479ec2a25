// Errors of parameters that have no slope, such as the position of a step between two rows.
#include "fit/uncertainty/jumps.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// The 95% point of the likelihood ratio for the position of a step (Hansen, 2000).
constexpr double step_threshold = 7.35;
// Errors are multiples of the scatter, so that of exact data must not be quite zero. A cost that
// rises by less has only ceased to underflow.
constexpr double least_variance = 1e-200;

// The cost of some blocks, as one parameter that they share moves alone.
class Slice {
 public:
  Slice(std::span<const FitProblem> blocks, std::span<const squares::Solution> parts,
        std::size_t slot)
      : blocks_(blocks), parts_(parts), slot_(slot) {}

  [[nodiscard]] double value() const { return parts_[0].point[slot_]; }

  [[nodiscard]] double cost_at(double value) const {
    double cost = 0;
    for (std::size_t k = 0; k < blocks_.size(); ++k) {
      std::vector<double> point = parts_[k].point;
      point[slot_] = value;
      cost += Posed(blocks_[k]).cost_at(point);
    }
    return cost;
  }

  struct Edge {
    double inside;
    double cost_outside;
  };

  // Where the cost first leaves `allowed` on one side, if it does.
  [[nodiscard]] std::optional<Edge> edge(double side, Interval allowed) const {
    constexpr double growth = 4;
    constexpr int most_steps = 40;
    constexpr int halvings = 16;
    const auto is_inside = [&](double cost) {
      return cost >= allowed.lower && cost <= allowed.upper;
    };
    double inside = value();
    double distance = 1e-14 * (inside != 0 ? std::abs(inside) : 1e-6);
    for (int step = 0; step < most_steps; ++step, distance *= growth) {
      double outside =
          std::clamp(value() + side * distance, blocks_[0].lower[slot_], blocks_[0].upper[slot_]);
      double cost = cost_at(outside);
      if (is_inside(cost)) {
        inside = outside;
        continue;
      }
      for (int halving = 0; halving < halvings; ++halving) {
        const double middle = std::midpoint(inside, outside);
        const double there = cost_at(middle);
        (is_inside(there) ? inside : outside) = middle;
        if (!is_inside(there)) cost = there;
      }
      return Edge{inside, cost};
    }
    return {};
  }

 private:
  std::span<const FitProblem> blocks_;
  std::span<const squares::Solution> parts_;
  std::size_t slot_;
};

struct Jump {
  std::size_t slot;
  double middle;
  Interval stretch;
  /// The costs just beyond the level part, which tell the rows that end it.
  std::array<double, 2> walls;
};

std::optional<Jump> find_jump(const Slice& slice, std::size_t slot, double cost_unit) {
  const double cost = slice.cost_at(slice.value());
  const auto below = slice.edge(-1, {cost, cost});
  const auto above = below ? slice.edge(1, {cost, cost}) : std::nullopt;
  // At the end of a tail the cost leaves its level by a rounding error, not by a jump.
  constexpr double least_share_of_unit = 1e-6;
  const double least_jump = cost + std::max(least_share_of_unit * cost_unit, least_variance);
  if (!above || !(below->cost_outside > least_jump && above->cost_outside > least_jump)) return {};
  const Interval allowed = {-infinity, cost + step_threshold * cost_unit};
  const auto lowest = below->cost_outside > allowed.upper ? below : slice.edge(-1, allowed);
  const auto highest = above->cost_outside > allowed.upper ? above : slice.edge(1, allowed);
  if (!lowest || !highest) return {};
  return Jump{slot,
              std::midpoint(below->inside, above->inside),
              {lowest->inside, highest->inside},
              {below->cost_outside, above->cost_outside}};
}

// The parameters that have a null direction to themselves. Empty if there is any other kind.
std::vector<std::size_t> slopeless(const squares::Determination& found) {
  std::vector<std::size_t> slots;
  const std::size_t size = found.column_norms.size();
  for (std::size_t first = 0; first < found.null_directions.size(); first += size) {
    const std::span direction = std::span(found.null_directions).subspan(first, size);
    if (std::ranges::count(direction, 0.0) + 1 != std::ssize(direction)) return {};
    slots.push_back(std::ranges::find_if(direction, [](double entry) { return entry != 0; }) -
                    direction.begin());
  }
  return slots;
}

// Two parameters that are stopped by the same rows can stand in for one another.
bool share_a_wall(const Jump& one, const Jump& other) {
  return std::ranges::find_first_of(one.walls, other.walls) != one.walls.end();
}

}  // namespace

void determine_jumps(const JointProblem& joint, std::span<squares::Solution> parts,
                     Dispersion& scatter) {
  if (std::isnan(scatter.variance)) return;
  const std::size_t width = joint.layout.width();
  std::vector<std::optional<Jump>> shared(joint.shared.size());
  for (std::size_t block = 0; block < parts.size(); ++block) {
    squares::Determination& found = parts[block].determination;
    const std::vector<std::size_t> slots = slopeless(found);
    std::vector<Jump> jumps;
    for (const std::size_t slot : slots) {
      const bool common = !joint.is_single() && joint.shared[slot] != 0;
      if (common && block == 0)
        shared[slot] = find_jump({joint.blocks, parts, slot}, slot, scatter.cost_unit);
      const std::optional<Jump> jump =
          common ? shared[slot]
                 : find_jump({joint.blocks.subspan(block, 1), parts.subspan(block, 1), slot}, slot,
                             scatter.cost_unit);
      if (!jump ||
          std::ranges::any_of(jumps, [&](const Jump& other) { return share_a_wall(*jump, other); }))
        break;
      jumps.push_back(*jump);
    }
    if (jumps.empty() || jumps.size() < slots.size()) continue;
    scatter.variance = std::max(scatter.variance, least_variance);
    const double reach_of_unit_error =
        two_sided_quantile(0.95, scatter.freedom) * std::sqrt(scatter.variance);
    found.null_directions.clear();
    found.whitening.resize(found.rank * width);
    found.whitening.resize((found.rank + jumps.size()) * width);
    for (const Jump& jump : jumps) {
      double& value = parts[block].point[jump.slot];
      // Two that move together could leave the level part.
      if (jumps.size() == 1 && joint.is_single()) value = jump.middle;
      const double reach = std::max(value - jump.stretch.lower, jump.stretch.upper - value);
      found.whitening[found.rank++ * width + jump.slot] = reach / reach_of_unit_error;
    }
  }
}

}  // namespace talweg
