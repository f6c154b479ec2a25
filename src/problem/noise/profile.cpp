// Profile intervals. Distances are measured by τ, the root of the objective's rise in units of that
// for one standard error: it is linear in the quantity wherever the symmetric interval is right.
#include "problem/noise/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/interrupt.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

struct ProfilePoint {
  double value;
  double cost;
  double tau;
  std::vector<double> point;
};

class ProfileWalk {
 public:
  ProfileWalk(ProfilePoint optimum, double error, double cost_unit, double target,
              const PinnedFit& refit)
      : optimum_(std::move(optimum)),
        error_(error > 0 ? error : 1e-3 * (optimum_.value != 0 ? std::abs(optimum_.value) : 1)),
        cost_unit_(cost_unit),
        target_(target),
        refit_(refit) {
    seen.emplace_back(optimum_.value, optimum_.cost);
  }

  /// The end of the interval on the side of `bound`.
  double end_towards(double bound) {
    constexpr int most_steps = 150;
    const double stride = target_ / 4.5;
    double step = std::copysign(stride * error_, bound - optimum_.value);
    ProfilePoint before = optimum_;
    ProfilePoint last = optimum_;
    for (int count = 0; count < most_steps && last.value != bound && !interrupted(); ++count) {
      if (std::abs(last.value - optimum_.value) > 1e8 * error_) return bound;
      const double value =
          step > 0 ? std::min(last.value + step, bound) : std::max(last.value + step, bound);
      ProfilePoint next = visit(value, last, before);
      const bool tiny = std::abs(step) < 1e-6 * error_;
      // A leap may have landed in another valley, or outside the model's domain.
      if (!(next.tau - last.tau < 3 * stride) && !tiny) {
        step = (value - last.value) / 4;
        continue;
      }
      if (std::isnan(next.tau)) return last.value;
      seen.emplace_back(next.value, next.cost);
      if (next.tau >= target_) return crossing(std::move(last), std::move(next));
      step *= stride / std::clamp(next.tau - last.tau, stride / 3, 2 * stride);
      before = std::exchange(last, std::move(next));
    }
    if (interrupted()) return unknown;
    return std::abs(step) < 1e-3 * error_ ? last.value : bound;
  }

  std::vector<std::pair<double, double>> seen;

 private:
  // Starts on the line through two other points, or else at the first of them.
  [[nodiscard]] ProfilePoint visit(double value, const ProfilePoint& near,
                                   const ProfilePoint& other) const {
    std::vector<double> start = near.point;
    const double share =
        other.value == near.value ? 0 : (value - near.value) / (other.value - near.value);
    for (std::size_t i = 0; i < start.size(); ++i) start[i] += share * (other.point[i] - start[i]);
    squares::Solution found = refit_(value, start);
    if (std::isnan(found.cost) && share != 0) found = refit_(value, near.point);
    const double tau = std::sqrt(std::max(found.cost - optimum_.cost, 0.0) / cost_unit_);
    return {value, found.cost, tau, std::move(found.point)};
  }

  // Regula falsi, in its Illinois form.
  double crossing(ProfilePoint inside, ProfilePoint outside) {
    double below = inside.tau - target_;
    double above = outside.tau - target_;
    double value = outside.value;
    int last_side = 0;
    for (int round = 0; round < 30; ++round) {
      value = inside.value + (outside.value - inside.value) * below / (below - above);
      ProfilePoint next = visit(value, inside, outside);
      const double miss = next.tau - target_;
      if (!(std::abs(miss) > 1e-7 * target_)) break;
      const int side = miss < 0 ? -1 : 1;
      if (std::exchange(last_side, side) == side) (side < 0 ? above : below) /= 2;
      (side < 0 ? below : above) = miss;
      (side < 0 ? inside : outside) = std::move(next);
    }
    return value;
  }

  ProfilePoint optimum_;
  double error_;
  double cost_unit_;
  double target_;
  const PinnedFit& refit_;
};

}  // namespace

void add_profile(Estimate& estimate, Interval bounds, const ProfileOrigin& origin,
                 const PinnedFit& refit, std::vector<Profile>& profiles,
                 std::vector<Warning>& warnings) {
  const Dispersion& scatter = origin.scatter;
  const double target = two_sided_quantile(origin.level, scatter.freedom);
  // Where the errors are only rounding, the objective cannot show them.
  if (!(scatter.cost_unit > 0) ||
      (estimate.error > 0 && estimate.error < 1e-12 * std::abs(estimate.value))) {
    estimate.interval = symmetric_interval(estimate, target);
    return;
  }
  ProfileWalk walk({estimate.value, origin.cost, 0, {origin.point.begin(), origin.point.end()}},
                   estimate.error, scatter.cost_unit, target, refit);
  estimate.interval = {walk.end_towards(bounds.lower), walk.end_towards(bounds.upper)};

  std::ranges::sort(walk.seen);
  Profile profile = {.name = estimate.name,
                     .threshold = origin.cost + target * target * scatter.cost_unit};
  for (const auto& [value, cost] : walk.seen) {
    profile.values.push_back(value);
    profile.objective.push_back(cost);
  }
  const auto [where, lowest] = std::ranges::min(walk.seen, {}, &std::pair<double, double>::second);
  if (lowest < origin.cost - 0.01 * scatter.cost_unit) {
    warnings.push_back(
        {"lower_minimum",
         {estimate.name},
         fmt::format(
             "The profile met an objective that is better by {:.3g}, at {}={:.6g}. Start there.",
             origin.cost - lowest, estimate.name, where)});
  }
  if (std::isinf(estimate.interval->lower) || std::isinf(estimate.interval->upper)) {
    warnings.push_back(
        {"open_interval",
         {estimate.name},
         fmt::format("The data do not limit {} on both sides, so its standard error misleads.",
                     estimate.name)});
  }
  profiles.push_back(std::move(profile));
}

}  // namespace talweg
