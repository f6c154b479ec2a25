// Functions whose values are noisy: how noisy, and whether a point is as good as that allows.
#include "solve/optimality/noisy.hpp"

#include <fmt/format.h>

#include <array>
#include <numeric>

#include "solve/differences/noise.hpp"
#include "solve/optimality/probe.hpp"

namespace talweg::descent {
namespace {

// A change counts once it is this many deviations, which chance alone does not reach.
constexpr double clear_change = 6;

// An oblique direction in which x has room for `reach` times it.
Vector oblique(const Box& box, In x, In lengths, double sign, double reach) {
  Vector direction(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double length = lengths[i] / (1 + i % 3) * (i % 2 == 0 ? sign : -sign);
    direction[i] = excess(x[i] + reach * length, box[i]) == 0 ? length : -length;
  }
  return direction;
}

class NoisyCheck {
 public:
  NoisyCheck(const Task& task, const Point& at, const Matrix& axes)
      : task_(task), at_(at), axes_(axes), newton_(at.x) {}

  Verdict run() {
    const Noise noise = measure_noise(task_, at_.x, magnitudes(at_.x));
    // Two estimates are averaged, unless the noise has shrunk on the way.
    double& deviation = task_.objective.noise;
    const double measured = noise.deviation > 0 ? noise.deviation : deviation;
    deviation = measured < deviation / 10 ? measured : (deviation + measured) / 2;
    margin_ = clear_change * deviation;
    // The point's own value may owe its place to luck.
    base_ = std::abs(noise.mean - at_.value) < margin_ ? noise.mean : at_.value;
    verdict_.finding = examine();
    return std::move(verdict_);
  }

 private:
  // Where the values first changed, along one side of an axis.
  struct Reach {
    Trend trend = Trend::level;
    double distance = 0;
    double rise = 0;
  };
  using Line = std::array<Reach, 2>;

  Finding examine() {
    verdict_.decrease = 0;
    for (std::size_t k = 0; k < axes_.rows; ++k) {
      const Line line = {scan(axes_[k], 1), scan(axes_[k], -1)};
      if (const std::optional<Finding> fault = fault_along(axes_[k], line)) return *fault;
      if (count(line, Trend::rises) == 2) add_parabola(axes_[k], line[0], line[1]);
    }
    if (verdict_.decrease > margin_ / 2 && falls_at(newton_, value_at(newton_)))
      return Finding::unfinished;
    // An axis that is slightly askew rises in the end, so it hides a variable that has no effect.
    for (std::size_t i = 0; i < at_.x.size(); ++i) {
      Vector alone(at_.x.size());
      for (std::size_t k = 0; k < axes_.rows; ++k) alone[i] = std::hypot(alone[i], axes_(k, i));
      if (alone[i] == 0) continue;
      if (const auto fault = fault_along(alone, {scan(alone, 1), scan(alone, -1)})) return *fault;
    }
    return rises_ ? Finding::minimum : Finding::flat;
  }

  static std::ptrdiff_t count(const Line& line, Trend trend) {
    return std::ranges::count(line, trend, &Reach::trend);
  }

  std::optional<Finding> fault_along(In direction, const Line& line) {
    if (count(line, Trend::falls) > 0) return Finding::unfinished;
    if (count(line, Trend::rises) == 0) {
      constexpr double appreciable = 0.01;
      verdict_.note_undetermined(direction, magnitudes(at_.x), appreciable);
      return std::nullopt;
    }
    rises_ = true;
    if (count(line, Trend::undefined) > 0) return Finding::edge;
    return count(line, Trend::level) > 0 ? std::optional(Finding::flat) : std::nullopt;
  }

  double value_at(Out x) const {
    task_.box.clamp(x);
    return task_.objective.value(x);
  }

  bool falls_at(const Vector& x, double value) {
    if (!(value < base_ - margin_)) return false;
    verdict_.lower = x;
    return true;
  }

  // Goes out in doubling strides, and back in where the first has left the domain.
  Reach scan(In axis, double sign) {
    constexpr int most_strides = 12;
    Vector x = at_.x;
    Vector before = at_.x;
    bool retreating = false;
    double distance = sign;
    for (int stride = 0; stride < most_strides; ++stride) {
      move_along(at_.x, distance, axis, x);
      task_.box.clamp(x);
      if (x == before) return {Trend::blocked};
      const double value = task_.objective.value(before = x);
      if (falls_at(x, value)) return {Trend::falls};
      if (!(value < infinity)) {
        retreating = retreating || stride == 0;
        if (!retreating) break;
        distance /= 2;
        continue;
      }
      if (value > base_ + margin_) return {Trend::rises, distance, value - base_};
      if (retreating) break;
      distance *= 2;
      if (stride + 1 == most_strides) return {Trend::level};
    }
    return {Trend::undefined};
  }

  // Adds the step to the bottom of the parabola through both sides and the point.
  void add_parabola(In axis, const Reach& up, const Reach& down) {
    const double chord = up.rise / up.distance;
    const double bend = (chord - down.rise / down.distance) / (up.distance - down.distance);
    const double slope = chord - bend * up.distance;
    move_along(newton_, -slope / (2 * bend), axis, newton_);
    verdict_.decrease += slope * slope / (4 * bend);
  }

  const Task& task_;
  const Point& at_;
  const Matrix& axes_;
  Vector newton_;
  double base_ = 0;
  double margin_ = 0;
  bool rises_ = false;  // Along any line.
  Verdict verdict_;
};

}  // namespace

Noise noise_along(const Task& task, In x, In direction, double spacing, double first) {
  Vector trial(x.size());
  std::array<double, 7> samples{};
  for (std::size_t k = 0; k < samples.size(); ++k) {
    move_along(x, spacing * (first + static_cast<double>(k)), direction, trial);
    task.box.clamp(trial);
    samples[k] = task.objective.value(trial);
  }
  const auto [least, most] = std::ranges::minmax(samples);
  if (least == most) return {.mean = least};
  const double slope = (samples.back() - samples[0]) / (spacing * (samples.size() - 1));
  return {noise_level(samples),
          std::accumulate(samples.begin(), samples.end(), 0.0) / samples.size(),
          std::abs(samples[0]) + std::abs(slope)};
}

// The noise must be there along two lines, since one kink or jump is no noise. Values that are
// rounded to a few digits show theirs only over a wider spacing.
Noise measure_noise(const Task& task, In x, In lengths) {
  constexpr double first = 10;
  constexpr double beyond_rounding = 75;
  constexpr double most_unlike = 30;
  for (const double spacing : {1.37e-6, 4.1e-5, 1.23e-3}) {
    const auto along = [&](double sign) {
      const Vector direction = oblique(task.box, x, lengths, sign, 2 * first * spacing);
      return noise_along(task, x, direction, spacing, first);
    };
    const Noise one = along(1);
    if (one.terms == 0) continue;
    if (!(one.deviation > beyond_rounding * epsilon * one.terms)) break;
    const Noise other = along(-1);
    if (other.terms == 0) continue;
    const auto [least, most] = std::minmax(one.deviation, other.deviation);
    return {most < most_unlike * least ? (least + most) / 2 : least, (one.mean + other.mean) / 2,
            std::max(one.terms, other.terms)};
  }
  return {};
}

bool finds_low_precision(const Task& task, In x, In lengths) {
  const Noise noise = measure_noise(task, x, lengths);
  const double precision = 4 * noise.deviation / noise.terms;
  const double excess = precision / task.objective.precision;
  // Where quadratic models are at their best, they take over from differences sooner.
  constexpr std::size_t few_variables = 30;
  const bool sooner = !task.constrained() && x.size() <= few_variables;
  if (precision >= coarsest_precision / (sooner ? 100 : 1) && excess > 8) {
    task.objective.noise = noise.deviation;
    return true;
  }
  if (!(excess > 300)) return false;
  task.objective.precision = precision;
  return true;
}

// Over the step of a forward difference, the second difference of a precise function is negligible.
// A variable at zero is not moved, since its units are unknown.
void screen_for_noise(const Task& task, In start) {
  constexpr double step = 1.5e-8;
  constexpr double negligible = 1e-3;
  Vector x(start.begin(), start.end());
  task.box.clamp(x);
  Vector lengths(x.size());
  std::ranges::transform(x, lengths.begin(), [](double value) { return std::abs(value); });
  const Vector direction = oblique(task.box, x, lengths, 1, 2 * step);
  std::array<double, 3> values{};
  Vector trial(x.size());
  // The start comes last, so that the evaluator still has its value for the method.
  for (std::size_t k = values.size(); k-- > 0;) {
    move_along(x, step * static_cast<double>(k), direction, trial);
    task.box.clamp(trial);
    values[k] = task.objective.value(trial);
  }
  const double bend = std::abs(values[2] - 2 * values[1] + values[0]);
  const double rounding = 1e3 * task.objective.precision * std::abs(values[0]);
  // No change at all may be the rounding of the values to a few digits.
  const bool level = values[2] == values[0] && largest(direction) > 0;
  if (level || bend > negligible * std::abs(values[2] - values[0]) + rounding)
    finds_low_precision(task, x, lengths);
}

std::string as_good_as_noise_allows(double deviation) {
  return fmt::format(
      "The objective has noise of about {:.1g}. No point nearby is better by more than that noise "
      "can hide.",
      deviation);
}

Verdict judge_in_noise(const Task& task, const Point& point, const Matrix& axes) {
  return NoisyCheck(task, point, axes).run();
}

}  // namespace talweg::descent
