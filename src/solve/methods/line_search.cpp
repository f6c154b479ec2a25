// The step rule that searches along a direction, projected onto the bounds, for a point that meets
// the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6). Where the objective
// changes by no more than rounding error the slope alone decides, as Hager and Zhang (2005)
// propose.
#include "solve/methods/stepper.hpp"

namespace talweg::descent {
namespace {

// Steps that differ by less than this share are not told apart.
constexpr double resolution = 1e-9;
// A change within this many roundings of the value says less than the slopes do.
constexpr double unclear_change = 100;

struct LineSample {
  double step = 0;
  double value = unknown;
  double slope = unknown;
  /// The change that the gradient at the origin predicts for this point.
  double predicted = 0;
  /// Whether a bound cut the step short.
  bool projected = false;
};

// The minimum of the cubic with the values and slopes of both samples; NaN if it has none.
double cubic_minimum(const LineSample& a, const LineSample& b) {
  const double width = b.step - a.step;
  if (std::abs(b.value - a.value) <= unclear_change * rounding_in(a.value)) {
    const double curvature = (b.slope - a.slope) / width;
    return curvature > 0 ? a.step - a.slope / curvature : unknown;
  }
  const double mixed = a.slope + b.slope - 3 * (b.value - a.value) / width;
  const double unit = std::max({std::abs(mixed), std::abs(a.slope), std::abs(b.slope)});
  const double square = (mixed / unit) * (mixed / unit) - (a.slope / unit) * (b.slope / unit);
  const double root = std::copysign(unit * std::sqrt(square), width);
  return b.step - width * (b.slope + root - mixed) / (b.slope - a.slope + 2 * root);
}

// The minimum of the cubic through the origin, with its slope there, and two values; or of the
// parabola, if `other` is the origin. Infinite if it has none.
double minimum_by_values(const LineSample& origin, const LineSample& main,
                         const LineSample& other) {
  if (!std::isfinite(main.value)) return 0;
  const auto curvature = [&](const LineSample& at) {
    return ((at.value - origin.value) / at.step - origin.slope) / at.step;
  };
  const bool second = other.step > 0 && std::isfinite(other.value);
  const double cubic = second ? (curvature(main) - curvature(other)) / (main.step - other.step) : 0;
  const double square = curvature(main) - cubic * main.step;
  const double divisor = square + std::sqrt(square * square - 3 * cubic * origin.slope);
  const double lowest = divisor > 0 ? -origin.slope / divisor : infinity;
  return other.step > main.step ? std::min(lowest, (main.step + other.step) / 2) : lowest;
}

double step_between(const LineSample& low, const LineSample& high) {
  const double width = high.step - low.step;
  if (std::isnan(high.value)) return low.step + width * (low.step == 0 ? 0.1 : 0.5);
  const double share = (cubic_minimum(low, high) - low.step) / width;
  const double least = low.step == 0 ? 0.01 : 0.1;
  return low.step + width * (std::isnan(share) ? 0.5 : std::clamp(share, least, 0.9));
}

double step_beyond(const LineSample& before, const LineSample& last) {
  const double step = cubic_minimum(before, last);
  return step > last.step ? std::clamp(step, 1.5 * last.step, 10 * last.step) : 4 * last.step;
}

class LineSearch final : public Stepper {
 public:
  LineSearch(const Task& task, std::unique_ptr<Direction> method, double flatness)
      : task_(task), method_(std::move(method)), flatness_(flatness) {}

  bool advance(const Point& from, Point& to) override {
    direction_.resize(from.x.size());
    if (!search(from, to)) {
      last_decrease_ = 0;
      if (!method_->forget() || !search(from, to)) return false;
    }
    method_->learn(from, to);
    return true;
  }

  void restart() override {
    method_->forget();
    last_decrease_ = 0;
  }

 private:
  bool search(const Point& from, Point& to) {
    const bool sized = method_->propose(from, direction_);
    task_.box.drop_blocked(from.x, 1, direction_, direction_);
    const LineSample origin{0, from.value, dot(from.gradient, direction_)};
    if (!(origin.slope < 0)) return false;
    double step = sized ? 1 : last_decrease_ / origin.slope;
    if (!(step > 0 && step < infinity)) step = first_step(from.x, direction_);
    if (task_.objective.care == Care::quick) step = search_by_values(from, origin, step, to.x);
    if (step == 0) return false;

    // Once a trial has gained, each further gradient from differences is better spent on a new
    // line.
    constexpr int most_trials = 60;
    const int enough_trials = task_.structure.exact_gradient ? most_trials : 4;
    LineSample low = origin;
    std::optional<LineSample> high;
    for (int trial = 0; trial < most_trials; ++trial) {
      if (trial >= enough_trials && high && low.value < origin.value) break;
      const LineSample next = sample(from, step, origin.slope, to);
      if (to.value == -infinity) return true;
      if (!sufficient(next, origin, low)) {
        high = next;
      } else if (std::abs(next.slope) <= -flatness_ * origin.slope ||
                 (next.projected && (high || next.slope >= 0))) {
        last_decrease_ = next.predicted;
        return true;
      } else {
        if (next.slope * (next.step - low.step) > 0) high = low;
        if (!high) step = step_beyond(low, next);
        low = next;
      }
      if (!high) continue;
      step = step_between(low, *high);
      const double width = std::abs(high->step - low.step);
      if (width <= resolution * step || lost_in_rounding(from.x, width)) break;
    }
    if (!(low.value < origin.value)) return false;
    last_decrease_ = sample(from, low.step, origin.slope, to).predicted;
    return true;
  }

  // Where a gradient costs many values, values alone find the lowest point on the line, or nearly.
  // Returns its step, or 0 if there is none that a quick gradient can resolve.
  double search_by_values(const Point& from, const LineSample& origin, double step, Out x) const {
    const double rounding = 16 * task_.objective.precision * std::abs(origin.value);
    LineSample best = origin;
    LineSample other = origin;  // The nearest sample to the best, but for the origin.
    for (int trials = 0, left = 8; trials < 40 && left > 0; ++trials) {
      if (-step * origin.slope <= rounding || !resolves(from.x, step)) break;
      LineSample next = place(from, step, origin.slope, x);
      next.value = task_.objective.value(x);
      const bool lower = next.value < best.value && sufficient(next, origin, best);
      if (lower && (next.projected || next.value == -infinity)) return step;
      if (!lower && best.step > 0 && (other.step > 0 || next.projected)) break;
      other = lower ? (best.step > 0 ? best : other) : next;
      if (lower) best = next;
      const LineSample& guide = best.step > 0 ? best : next;
      const double lowest = minimum_by_values(origin, guide, best.step > 0 ? other : origin);
      if (best.step > 0 && std::abs(best.step / lowest - 1) <= std::min(flatness_ / 2, 0.2)) break;
      step = std::clamp(lowest, guide.step / 10, guide.step * (best.step > 0 ? 10 : 0.5));
      if (best.step > 0) --left;
    }
    return best.step;
  }

  // Over a shorter step, noise in the values could pass for a fall.
  [[nodiscard]] bool resolves(In x, double step) const {
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (std::abs(step * direction_[i]) > (x[i] == 0 ? 1e-6 : resolution * std::abs(x[i])))
        return true;
    }
    return false;
  }

  static bool sufficient(const LineSample& next, const LineSample& origin, const LineSample& low) {
    if (!(next.predicted < 0)) return false;
    const double rounding = rounding_in(origin.value);
    if (-next.predicted <= unclear_change * rounding) return next.value <= origin.value + rounding;
    return next.value <= origin.value + sufficient_decrease * next.predicted &&
           next.value <= low.value + rounding;
  }

  LineSample place(const Point& from, double step, double first_slope, Out x) const {
    LineSample result{.step = step, .predicted = step * first_slope};
    move_along(from.x, step, direction_, x);
    result.projected = !task_.box.contains(x);
    if (!result.projected) return result;
    result.predicted = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double inside = std::clamp(x[i], task_.box[i].lower, task_.box[i].upper);
      result.predicted +=
          from.gradient[i] * (inside == x[i] ? step * direction_[i] : inside - from.x[i]);
      x[i] = inside;
    }
    return result;
  }

  LineSample sample(const Point& from, double step, double first_slope, Point& to) const {
    LineSample result = place(from, step, first_slope, to.x);
    if (!task_.evaluate(to)) return result;
    result.value = to.value;
    result.slope = result.projected ? slope_along_bounds(to) : dot(to.gradient, direction_);
    return result;
  }

  [[nodiscard]] double slope_along_bounds(const Point& point) const {
    double slope = 0;
    for (std::size_t i = 0; i < direction_.size(); ++i) {
      if (!task_.box.blocks(i, point.x[i], direction_[i]))
        slope += point.gradient[i] * direction_[i];
    }
    return slope;
  }

  [[nodiscard]] bool lost_in_rounding(In x, double step) const {
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (x[i] + step * direction_[i] != x[i]) return false;
    }
    return true;
  }

  const Task& task_;
  std::unique_ptr<Direction> method_;
  double flatness_;
  Vector direction_;
  double last_decrease_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> make_line_search(const Task& task, std::unique_ptr<Direction> direction,
                                          double flatness) {
  return std::make_unique<LineSearch>(task, std::move(direction), flatness);
}

}  // namespace talweg::descent
