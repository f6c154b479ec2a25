// Tests of a point that take the objective's values alone.
#include "solve/optimality/probe.hpp"

#include "core/random.hpp"
#include "solve/optimality/noisy.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

// A change counts once it is this many times the rounding error.
constexpr double clear_fall = 8;
constexpr double clear_rise = 32;
// A model is tested where it predicts a change of this many times the rounding error.
constexpr double testable = 1000;
// From this many times on, a predicted change that the values do not show counts against it.
constexpr double noticeable = 100;
// It fits if the change is within this factor of that.
constexpr double agreement = 0.8;
// Up to this share of the variables' sizes, rounding error may rule the values.
constexpr double close = 1e-6;

}  // namespace

Probe::Probe(const Task& task, const Point& at, const VerdictSettings& settings)
    : direct{[this](Out x) { return value_at(x); }, at.value},
      task_(task),
      at_(at),
      settings_(settings),
      noise_(2 * task.objective.precision * std::abs(at.value) + 1e-300),
      trial_(at.x.size()) {
  assert(at.gradient.size() == at.x.size() && settings.lengths.size() == at.x.size());
}

double Probe::value_at(Out x) const {
  task_.box.clamp(x);
  const double value = task_.objective.value(x);
  return value < infinity ? value : unknown;
}

double Probe::value_along(In direction, double t, const Profile& profile) {
  move_along(at_.x, t, direction, trial_);
  return profile.at(trial_);
}

bool Probe::measure_noise() {
  if (std::exchange(measured_, true)) return false;
  constexpr double spacing = 1e-13;  // Some hundreds of the last digit of x.
  Random random(2);
  Vector direction(at_.x.size());
  for (std::size_t i = 0; i < direction.size(); ++i) {
    const double size = (at_.x[i] != 0 ? at_.x[i] : settings_.lengths[i]) * random.uniform(0.5, 1);
    direction[i] = random() % 2 == 0 ? size : -size;
    if (task_.box.blocks(i, at_.x[i], 1) || task_.box.blocks(i, at_.x[i], -1)) direction[i] = 0;
  }
  const double before = noise_;
  noise_ = std::max(noise_, noise_along(task_, at_.x, direction, spacing, 1).deviation);
  return noise_ > before;
}

// Whether a step, and the decrease that it brings, are within the tolerance.
bool Probe::negligible(In step, double decrease) const {
  const bool thorough = settings_.effort == Effort::thorough;
  const double tolerance = std::max(settings_.tolerance, thorough ? close : 0);
  const double gained = settings_.first_value - at_.value;
  if (!(decrease <= 100 * tolerance * tolerance * gained)) return false;
  for (std::size_t i = 0; i < step.size(); ++i) {
    double size = thorough ? settings_.lengths[i] : std::abs(at_.x[i]);
    // Differences cannot follow a variable all the way to zero.
    if (!task_.structure.exact_gradient)
      size = std::max(size, std::min(settings_.lengths[i], 1e-3));
    if (!(std::abs(step[i]) <= tolerance * size)) return false;
  }
  return true;
}

bool Probe::is_stationary(In step, double decrease) {
  if (!(decrease > noise_) || negligible(step, decrease)) return true;
  if (settings_.effort != Effort::thorough) return false;
  measure_noise();
  for (int cuts = 0; cuts < 12; ++cuts) {
    if (value_along(step, std::pow(0.25, cuts), direct) < direct.base - clear_fall * noise_) {
      verdict.lower = trial_;
      return false;
    }
  }
  return true;
}

// Whether bounds or constraints undid most of the last trial's move.
bool Probe::was_held_back(In direction, double t) const {
  if (task_.box.open() && !task_.constrained()) return false;
  double made = 0;
  double asked = 0;
  for (std::size_t i = 0; i < direction.size(); ++i) {
    const double along = t * direction[i] / settings_.lengths[i];
    made += along * (trial_[i] - at_.x[i]) / settings_.lengths[i];
    asked += along * along;
  }
  return made < 0.1 * asked;
}

// Far enough for the curvature to outweigh rounding error and the slope.
double Probe::testing_distance(const Axis& axis) const {
  constexpr double beyond_minimum = 8;
  return std::max(std::sqrt(2 * testable * noise_ / axis.curvature),
                  beyond_minimum * std::abs(axis.slope) / axis.curvature);
}

double Probe::shortest_distance(In direction) const {
  return std::max(close, testable * task_.objective.precision) /
         relative_size(direction, settings_.lengths);
}

// Each axis is given the same share of the predicted rise.
bool Probe::fits_model(std::span<const Axis> axes) {
  Vector direction(at_.x.size());
  Axis sum{direction, 0, static_cast<double>(axes.size())};
  double distance = 0;
  for (const Axis& axis : axes) {
    const double root = std::sqrt(axis.curvature);
    move_along(direction, 1 / root, axis.direction, direction);
    sum.slope += axis.slope / root;
    distance = std::max(distance, root * testing_distance(axis));
  }
  distance = std::max(distance, shortest_distance(direction));
  return std::ranges::all_of(std::array{distance, -distance}, [&](double t) {
    const double found = value_along(direction, t, direct) - direct.base;
    return std::abs(found - sum.change(t)) < (1 - agreement) * t * t / 2;
  });
}

bool Probe::fits_model(const Axis& axis) {
  if (!(axis.curvature > 0)) return false;
  const double distance = std::max(testing_distance(axis), shortest_distance(axis.direction));
  bool fits = false;
  for (const double t : {distance, -distance}) {
    const double ratio = (value_along(axis.direction, t, direct) - direct.base) / axis.change(t);
    if (ratio > agreement && ratio < 1 / agreement) {
      fits = true;
    } else if (!(ratio == infinity || (ratio > -0.01 && was_held_back(axis.direction, t)))) {
      return measure_noise() && fits_model(axis);
    }
  }
  return fits;
}

// Negative curvature says how far away a clear decrease should lie, whatever the variables' sizes.
bool Probe::falls_as_predicted(const Axis& axis, double sign, const Profile& profile) {
  if (!(axis.curvature < 0)) return false;
  const double t = sign * std::sqrt(2 * testable * noise_ / -axis.curvature);
  if (!(axis.change(t) < -clear_rise * noise_)) return false;
  const double ratio = (value_along(axis.direction, t, profile) - profile.base) / axis.change(t);
  return ratio > 0.5 && ratio < 2;
}

Side Probe::scan(const Axis& axis, double sign, const Profile& profile) {
  constexpr double stride = 8;
  constexpr double plateau = 1e-3;  // Distances are shares of the variables' sizes.
  // A rise below this share of a predicted decrease shows only that the values lost that decrease.
  constexpr double faint = 1e-6;
  measure_noise();
  const double unit = sign / relative_size(axis.direction, settings_.lengths);
  const auto predicted = [&](double share) { return -axis.change(share * unit); };
  double share = 0.5 * std::pow(stride, -15);
  while (share < close && std::abs(predicted(share * stride)) < noise_) share *= stride;

  // A tiny variable may only have meant zero, so a predicted change is followed out to 1.
  const double to_one = 1 / (std::abs(unit) * largest(axis.direction));
  const double farthest =
      to_one > 1 && std::abs(predicted(to_one)) > noticeable * noise_ ? to_one : 1;
  Side side;
  double first_rise = 0;
  bool lost = false;  // The valley could not be followed.
  double lowest = profile.base - clear_fall * noise_;
  Vector lower;
  for (; share < (lower.empty() ? 1 : 100) * farthest; share *= stride) {
    const double found = value_along(axis.direction, share * unit, profile);
    // One rise may be rounding error that was not measured, so it takes two in a row; and more,
    // where the derivatives predict a decrease.
    const bool rose = std::exchange(side.trend, Trend::level) == Trend::rises;
    if (!rose) first_rise = share;
    if (found < lowest) {
      lowest = found;
      lower = trial_;
    } else if (!std::isfinite(found)) {
      lost = found == infinity && !task_.constrained();
      side.trend = rose ? Trend::rises : std::isnan(found) ? Trend::undefined : Trend::blocked;
      break;
    } else if (found > std::min(profile.base, lowest + clear_fall * noise_) + clear_rise * noise_) {
      side.trend = Trend::rises;
      const bool telling = share > close && found - lowest > faint * predicted(share);
      if (rose && (predicted(share) <= 0 || telling)) break;
    } else if (share > close * close && was_held_back(axis.direction, share * unit)) {
      side.trend = Trend::blocked;
      break;
    } else if (lower.empty()) {
      side.level_for = share / farthest;
    }
  }
  if (lower.empty() && falls_as_predicted(axis, sign, profile)) {
    verdict.lower = trial_;
    return {Trend::falls};
  }
  if (!lower.empty()) {
    subtract(lower, at_.x, trial_);
    if (!negligible(trial_, profile.base - lowest)) {
      verdict.lower = std::move(lower);
      verdict.across_plateau = side.level_for > plateau;
      return {Trend::falls};
    }
  } else if (side.trend == Trend::rises || lost) {
    const double missed = std::max({predicted(first_rise), predicted(stride * first_rise),
                                    predicted(stride * stride * first_rise)});
    copy(axis.direction, trial_);
    multiply(trial_, axis.curvature > 0 ? axis.slope / axis.curvature : unit);
    // At the least value that the formula can take, the decrease was lost in rounding.
    nonsmooth = nonsmooth || (at_.value > task_.structure.floor && missed > noticeable * noise_ &&
                              !negligible(trial_, missed));
  }
  at_edge = at_edge || (side.trend == Trend::undefined && -axis.slope * unit > 1e5 * noise_);
  return side;
}

std::optional<Sides> Probe::scan_both(const Axis& axis, const Profile& profile) {
  const double downhill = axis.slope > 0 ? -1 : 1;
  const Side first = scan(axis, downhill, profile);
  if (first.trend == Trend::falls) return std::nullopt;
  const Side second = scan(axis, -downhill, profile);
  if (second.trend == Trend::falls) return std::nullopt;
  return Sides{first, second};
}

bool Probe::is_tail(const Axis& axis, const Sides& sides, const Profile& profile) {
  const auto has = [&](Trend trend) { return std::ranges::count(sides, trend, &Side::trend) == 1; };
  if (!has(Trend::level) || !has(Trend::rises)) return false;
  if (!task_.constrained()) return true;
  constexpr double beyond = 4;
  const double sign = (axis.slope > 0) == (sides[0].trend == Trend::level) ? -1 : 1;
  const double t = sign * beyond / relative_size(axis.direction, settings_.lengths);
  return value_along(axis.direction, t, profile) <= profile.base + clear_rise * noise_;
}

Trend Probe::scan_far(In direction, double sign) {
  // A tiny variable may only have meant zero, so the scan goes well beyond 1 as well. One that is
  // exactly zero may be in any units.
  bool sized = false;
  for (std::size_t i = 0; i < direction.size(); ++i)
    sized = sized || (direction[i] != 0 && at_.x[i] != 0);
  const double farthest = (sized ? 1e6 : 1e15) * std::max(1.0, 1 / largest(direction));
  for (int doublings = -2; std::ldexp(1, doublings) < farthest; doublings += 2) {
    const double found = value_along(direction, std::ldexp(sign, doublings), direct);
    if (!std::isfinite(found)) continue;
    if (found < direct.base - clear_fall * noise_) return Trend::falls;
    // A rise at the first distance shows a variable that is free only along a curved valley.
    if (found > direct.base + clear_rise * noise_)
      return doublings == -2 && !task_.structure.piecewise ? Trend::blocked : Trend::rises;
  }
  return Trend::level;
}

Finding Probe::judge_idle(const Indices& idle, bool others) {
  const bool piecewise = task_.structure.piecewise;
  if (piecewise && at_.value <= task_.structure.floor + clear_rise * noise_)
    return Finding::minimum;
  // Many variables are scanned in groups, each moving away from zero or each towards it.
  const std::size_t groups = std::min<std::size_t>(idle.size(), 32);
  std::size_t enclosed = 0;
  std::size_t ignored = 0;
  for (std::size_t group = 0; group < groups; ++group) {
    Vector direction(at_.x.size());
    for (std::size_t k = group; k < idle.size(); k += groups)
      direction[idle[k]] = std::copysign(settings_.lengths[idle[k]], at_.x[idle[k]]);
    const Trend up = scan_far(direction, 1);
    const Trend down = scan_far(direction, -1);
    if (up == Trend::falls || down == Trend::falls) return Finding::flat;
    if (up == down) ++(up == Trend::rises ? enclosed : ignored);
  }
  if (enclosed == groups) {
    // It is a single minimum with a very level floor.
    std::erase_if(verdict.undetermined,
                  [&](auto i) { return std::ranges::binary_search(idle, i); });
    return Finding::minimum;
  }
  const bool no_slope = std::ranges::all_of(idle, [&](auto i) { return at_.gradient[i] == 0; });
  return others && (ignored == groups || (piecewise && no_slope)) ? Finding::minimum
                                                                  : Finding::flat;
}

// The way down from a kink may be a thin wedge. So a small sphere is searched for its lowest place:
// along the axes, then at random, then ever closer around the best direction.
Vector lower_nearby(const Task& task, const Point& point, In start, double first_value) {
  constexpr double radius = 1e-3;
  const std::size_t size = point.x.size();
  const double typical = magnitude(std::max(largest(point.x), largest(start)));
  Vector x(size);
  const auto value_at = [&](In direction, double distance) {
    for (std::size_t i = 0; i < size; ++i) {
      // What is left of an answer of zero says nothing of the variable's size.
      const double own = std::max(std::abs(point.x[i]), std::abs(start[i]));
      x[i] = point.x[i] + distance * (own > 1e-9 * typical ? own : typical) * direction[i];
    }
    task.box.clamp(x);
    return task.objective.value(x);
  };
  Vector best(size);
  double lowest = infinity;
  const auto improves = [&](Out direction) {
    multiply(direction, 1 / norm(direction));
    const double value = value_at(direction, radius);
    if (!(value < lowest) || violation_at(task, x) > 0) return false;
    lowest = value;
    copy(direction, best);
    return true;
  };
  Vector direction(size);
  for (std::size_t k = 0; k < 2 * size && size <= 32; ++k) {
    std::ranges::fill(direction, 0);
    direction[k / 2] = k % 2 == 0 ? 1 : -1;
    improves(direction);
  }
  Random random(6);
  const std::size_t trials = size == 1 ? 0 : size <= 8 ? 50 * size : 64;
  double spread = 1;
  for (std::size_t trial = 0; trial < trials; ++trial) {
    for (double& part : direction) part = spread * random.normal();
    const bool closing_in = 4 * trial >= trials;
    if (closing_in) move_along(direction, 1, best, direction);
    const bool lower = improves(direction);
    if (closing_in) spread = std::min(spread * (lower ? 1.5 : 0.85), 1.0);
  }
  const double decrease = point.value - lowest;
  const double margin =
      testable * rounding_in(point.value) + std::fmax(1e-15 * std::abs(first_value), 0);
  if (!(decrease > margin) || value_at(best, radius / 8) > point.value + decrease) return {};
  value_at(best, radius);
  return x;
}

}  // namespace talweg::descent
