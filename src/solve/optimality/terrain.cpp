// Feeling out the ground around a point by the objective's values alone.
#include "solve/optimality/terrain.hpp"

#include <array>

#include "core/random.hpp"

namespace talweg::descent {
namespace {

// A change counts once it is this many times the rounding error.
constexpr double clear_fall = 8;
constexpr double clear_rise = 32;
constexpr double stride = 8;

}  // namespace

// Fourth differences remove the trend and leave the noise (More and Wild, 2011).
double roughness(Vector samples) {
  for (int order = 0; order < 4; ++order) {
    for (std::size_t k = 0; k + 1 < samples.size(); ++k) samples[k] = samples[k + 1] - samples[k];
    samples.pop_back();
  }
  return all_finite(samples) ? largest(samples) / 8 : 0;
}

Terrain::Terrain(const Task& task, const Point& at, const Scrutiny& scrutiny)
    : task_(task),
      at_(at),
      scrutiny_(scrutiny),
      noise_(2 * task.objective.precision * std::abs(at.value) + 1e-300),
      trial_(at.x.size()) {}

bool Terrain::measure_noise() {
  if (std::exchange(measured_, true)) return false;
  Random random(2);
  Vector direction(at_.x.size());
  for (std::size_t i = 0; i < direction.size(); ++i) {
    direction[i] = (at_.x[i] != 0 ? at_.x[i] : scrutiny_.lengths[i]) * random.uniform(0.5, 1) *
                   (random() % 2 == 0 ? 1 : -1);
    if (task_.box.blocks(i, at_.x[i], 1) || task_.box.blocks(i, at_.x[i], -1)) direction[i] = 0;
  }
  const Height plain = [&](Out x) {
    task_.box.clamp(x);
    return task_.objective.value(x);
  };
  // The values may move in coarse steps that only a wider spacing shows. Unlike the function's own
  // shape, such noise stays the same at the next spacing, and is small beside the values.
  const double before = noise_;
  const double plausible = 1e-7 * (std::abs(at_.value) + std::abs(scrutiny_.first_value));
  double finer = 0;
  bool first = true;
  for (const double spacing : {1e-13, 1e-11, 1e-9, 1e-7}) {
    Vector samples(7);
    for (std::size_t k = 0; k < samples.size(); ++k) {
      samples[k] = height_at(direction, static_cast<double>(k + 1) * spacing, plain);
    }
    const double measured = roughness(samples);
    if (first && (spacing < 1e-12 || measured <= plausible)) noise_ = std::max(noise_, measured);
    if (measured <= 30 * finer && finer <= plausible) noise_ = std::max(noise_, finer);
    first = first && measured == 0;
    finer = measured;
  }
  return noise_ > before;
}

bool Terrain::negligible(In step, double fall) const {
  const double tolerance = std::max(scrutiny_.tolerance, scrutiny_.exhausted ? 1e-6 : 0);
  const double gained = scrutiny_.first_value - at_.value;
  if (!(fall <= 100 * tolerance * tolerance * gained)) return false;
  for (std::size_t i = 0; i < step.size(); ++i) {
    double size = scrutiny_.exhausted ? scrutiny_.lengths[i] : std::abs(at_.x[i]);
    // Differences cannot follow a variable all the way to zero.
    if (!task_.structure.exact_gradient)
      size = std::max(size, std::min(scrutiny_.lengths[i], 1e-3));
    if (!(std::abs(step[i]) <= tolerance * size)) return false;
  }
  return true;
}

double Terrain::height_at(In direction, double t, const Height& height) {
  move_along(at_.x, t, direction, trial_);
  return height(trial_);
}

// Whether the last trial made little of the way that was asked, since bounds or constraints undid
// it.
bool Terrain::was_held_back(In direction, double t) const {
  if (task_.box.open() && !task_.constrained()) return false;
  double made = 0;
  double asked = 0;
  for (std::size_t i = 0; i < direction.size(); ++i) {
    const double along = t * direction[i] / scrutiny_.lengths[i];
    made += along * (trial_[i] - at_.x[i]) / scrutiny_.lengths[i];
    asked += along * along;
  }
  return made < 0.1 * asked;
}

bool Terrain::is_bowl(const Axis& axis, const Height& height, double base) {
  if (!(axis.curvature > 0)) return false;
  const double shortest = std::max(1e-6, 1e3 * task_.objective.precision);
  const double t = std::max({std::sqrt(2000 * noise_ / axis.curvature),
                             8 * std::abs(axis.slope) / axis.curvature,
                             shortest / relative_size(axis.direction, scrutiny_.lengths)});
  int matches = 0;
  // Differences across a hidden kink foretell its sides at one distance, but not at two.
  const std::array offsets = {t, -t, 8 * t};
  const bool doubted = !task_.structure.exact_gradient && !scrutiny_.brief;
  for (const double offset : std::span(offsets).first(doubted ? 3 : 2)) {
    const double ratio = (height_at(axis.direction, offset, height) - base) / axis.change(offset);
    if (ratio > 0.8 && ratio < 1.25) {
      ++matches;
    } else if (!(ratio == infinity || (ratio > -0.01 && was_held_back(axis.direction, offset)))) {
      return measure_noise() && is_bowl(axis, height, base);
    }
  }
  return matches > 0;
}

// Negative curvature says how far away a clear fall should lie, whatever the variables' sizes.
// Returns that point if the values bear it out.
Vector Terrain::foretold_fall(const Axis& axis, double side, const Height& height, double base) {
  if (!(axis.curvature < 0)) return {};
  const double t = side * std::sqrt(2000 * noise_ / -axis.curvature);
  if (!(axis.change(t) < -clear_rise * noise_)) return {};
  const double ratio = (height_at(axis.direction, t, height) - base) / axis.change(t);
  return ratio > 0.5 && ratio < 2 ? trial_ : Vector();
}

Walk Terrain::walk(const Axis& axis, double side, const Height& height, double base) {
  const double unit = 1 / relative_size(axis.direction, scrutiny_.lengths);
  const auto promised = [&](double share) { return -axis.change(side * share * unit); };
  double share = 0.5 * std::pow(stride, -15);
  while (share < 1e-6 && std::abs(promised(share * stride)) < noise_) share *= stride;

  // A tiny variable may only have meant zero, so what the derivatives foretell is followed out
  // to 1.
  const double to_one = 1 / (unit * largest(axis.direction));
  const double farthest = to_one > 1 && std::abs(promised(to_one)) > 100 * noise_ ? to_one : 1;
  Walk result;
  double first_rise = 0;
  bool lost = false;  // The valley could not be followed.
  double lowest = base - clear_fall * noise_;
  for (; share < (result.lowest.empty() ? 1 : 100) * farthest; share *= stride) {
    const double found = height_at(axis.direction, side * share * unit, height);
    // One rise may be rounding error that was not measured, so it takes two in a row;
    // and more, where the derivatives foretell a fall.
    const bool rose = std::exchange(result.ground, Ground::level) == Ground::rises;
    if (found < lowest) {
      lowest = found;
      result.lowest = trial_;
    } else if (!std::isfinite(found)) {
      lost = found == infinity && !task_.constrained();
      if (!rose) first_rise = share;
      result.ground = rose                ? Ground::rises
                      : std::isnan(found) ? Ground::undefined
                                          : Ground::blocked;
      break;
    } else if (found > std::min(base, lowest + clear_fall * noise_) + clear_rise * noise_) {
      result.ground = Ground::rises;
      if (!rose) first_rise = share;
      if (rose && (promised(share) <= 0 || share > 1e-6)) break;
    } else if (share > 1e-12 && was_held_back(axis.direction, side * share * unit)) {
      result.ground = Ground::blocked;
      break;
    } else if (result.lowest.empty()) {
      result.level_for = share / farthest;
    }
  }
  if (Vector lower = result.lowest.empty() ? foretold_fall(axis, side, height, base) : Vector();
      !lower.empty()) {
    return {.ground = Ground::falls, .lowest = std::move(lower)};
  }
  result.cut_off = result.ground == Ground::undefined && -axis.slope * side * unit > 1e5 * noise_;
  Vector step(at_.x.size());
  if (!result.lowest.empty()) {
    subtract(result.lowest, at_.x, step);
    if (!negligible(step, base - lowest)) result.ground = Ground::falls;
  } else if (result.ground == Ground::rises || lost) {
    const double fall = std::max({promised(first_rise), promised(stride * first_rise),
                                  promised(stride * stride * first_rise)});
    move_along(step, axis.curvature > 0 ? axis.slope / axis.curvature : unit, axis.direction, step);
    result.misled = fall > 100 * noise_ && !negligible(step, fall);
  }
  return result;
}

Vector Terrain::lower_towards(In step, const Height& height, double base) {
  for (int cuts = 0; cuts < 12; ++cuts) {
    if (height_at(step, std::pow(0.25, cuts), height) < base - clear_fall * noise_) return trial_;
  }
  return {};
}

Ground Terrain::look_far(In direction, double side, const Height& height, double base) {
  // A tiny variable may only have meant zero, so the look goes well beyond 1 as well. One that
  // is exactly zero may be in any units.
  bool sized = false;
  for (std::size_t i = 0; i < direction.size(); ++i) {
    sized = sized || (direction[i] != 0 && at_.x[i] != 0);
  }
  const double farthest = (sized ? 1e6 : 1e15) * std::max(1.0, 1 / largest(direction));
  for (int doublings = -2; std::ldexp(1, doublings) < farthest; doublings += 2) {
    const double found = height_at(direction, std::ldexp(side, doublings), height);
    if (!std::isfinite(found)) continue;
    if (found < base - clear_fall * noise_) return Ground::falls;
    // A rise at the first look shows a variable that is free only along a curved valley.
    if (found > base + clear_rise * noise_)
      return doublings == -2 && !task_.structure.piecewise ? Ground::blocked : Ground::rises;
  }
  return Ground::level;
}

Outlook Terrain::outlook(const Indices& idle, bool others, const Height& height, double base) {
  const bool lowest_possible = at_.value <= task_.structure.floor + clear_rise * noise_;
  if (lowest_possible && task_.structure.piecewise) return Outlook::free;

  // Many variables are looked along in groups.
  const std::size_t groups = std::min<std::size_t>(idle.size(), 32);
  std::size_t enclosed = 0;
  std::size_t ignored = 0;
  Vector direction(at_.x.size());
  for (std::size_t group = 0; group < groups; ++group) {
    std::ranges::fill(direction, 0);
    for (std::size_t k = group; k < idle.size(); k += groups) {
      direction[idle[k]] = scrutiny_.lengths[idle[k]];
    }
    const Ground up = look_far(direction, 1, height, base);
    const Ground down = look_far(direction, -1, height, base);
    if (up == Ground::falls || down == Ground::falls) return Outlook::plateau;
    if (up == down) ++(up == Ground::rises ? enclosed : ignored);
  }
  if (enclosed == groups) return Outlook::walls;
  if (!others) return Outlook::plateau;
  const bool exactly_level =
      std::ranges::all_of(idle, [&](auto i) { return at_.gradient[i] == 0; });
  const bool constant = ignored == groups || (task_.structure.piecewise && exactly_level);
  return constant ? Outlook::free : Outlook::plateau;
}

}  // namespace talweg::descent
