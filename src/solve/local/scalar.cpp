// Brent's method for a minimum (1973): parabolas through the three lowest points where they make
// good progress, and golden sections where they do not.
#include "solve/local/scalar.hpp"

#include <numbers>

namespace talweg::descent {
namespace {

constexpr double golden_section = 2 - std::numbers::phi;

class ScalarSearch {
 public:
  ScalarSearch(const ScalarFunction& function, const ScalarSettings& settings, Progress& progress)
      : function_(function), settings_(settings), progress_(progress) {}

  Outcome run(In points, bool bounded) {
    const double width = std::abs(points.back() - points[0]);
    absolute_ = settings_.absolute.value_or((bounded ? 1e-8 : 1e-11) * width);
    Status status = Status::converged;
    if (bounded) {
      low_ = {points[0]};
      high_ = {points[1]};
      best_ = read(std::lerp(points[0], points[1], golden_section));
    } else {
      status = enclose(points);
    }
    second_ = third_ = best_;
    if (status == Status::converged) status = close_in();
    Outcome outcome{.point = {{best_.x}, best_.value}};
    outcome.end(status);
    return outcome;
  }

 private:
  struct Sample {
    double x = 0;
    double value = 0;
    bool known = false;

    // NaN is higher than any number.
    [[nodiscard]] double height() const { return std::isnan(value) ? infinity : value; }
  };

  Sample read(double x) {
    const Sample sample = {x, function_(x), true};
    highest_ = std::fmax(highest_, sample.value);
    return sample;
  }

  // Goes downhill in growing strides, until the value rises.
  Status enclose(In points) {
    constexpr int most_strides = 100;  // They grow by 1e20.
    low_ = read(points[0]);
    best_ = read(points[1]);
    if (points.size() == 2 && low_.height() < best_.height()) std::swap(low_, best_);
    const auto beyond = [&] { return best_.x + std::numbers::phi * (best_.x - low_.x); };
    high_ = read(points.size() == 3 ? points[2] : beyond());
    for (int strides = 0; high_.height() <= best_.height(); ++strides) {
      const bool falls = high_.value < best_.value - rounding_in(best_.value);
      low_ = std::exchange(best_, high_);
      if (best_.value == -infinity) return Status::unbounded;
      if (strides == most_strides) {
        if (best_.height() == infinity) return Status::not_finite;
        return falls && best_.value < 0 ? Status::unbounded : Status::flat;
      }
      high_ = read(beyond());
    }
    if (high_.x < low_.x) std::swap(low_, high_);
    return Status::converged;
  }

  Status close_in() {
    for (;; progress_.advance({&best_.x, 1}, best_.value, unknown)) {
      const double tolerance = absolute_ / 3 + settings_.relative * std::abs(best_.x) + tiny;
      const auto level = [&](const Sample& end) {
        return end.known && end.value - best_.value <= rounding_in(best_.value) / 4;
      };
      const bool narrow = std::max(best_.x - low_.x, high_.x - best_.x) <= 2 * tolerance;
      if (narrow || (level(low_) && level(high_) && highest_ > best_.value)) return verdict();
      if (progress_.stopped()) return Status::interrupted;
      if (progress_.iterations() >= settings_.max_iterations) return Status::iteration_limit;
      narrow_to(read(best_.x + next_step(tolerance)));
    }
  }

  [[nodiscard]] Status verdict() const {
    if (!std::isfinite(best_.value))
      return best_.value < 0 ? Status::unbounded : Status::not_finite;
    if (std::isnan(low_.value) || std::isnan(high_.value)) return Status::stalled;
    return highest_ > best_.value || !(low_.known || high_.known) ? Status::converged
                                                                  : Status::flat;
  }

  double next_step(double tolerance) {
    const double wider = (high_.x - best_.x > best_.x - low_.x ? high_.x : low_.x) - best_.x;
    const double near = (best_.x - second_.x) * (best_.value - third_.value);
    const double far = (best_.x - third_.x) * (best_.value - second_.value);
    const double vertex =
        ((best_.x - second_.x) * near - (best_.x - third_.x) * far) / (2 * (far - near));
    const double room = std::min(best_.x + vertex - low_.x, high_.x - best_.x - vertex);
    const bool parabolic = std::abs(earlier_step_) > tolerance && room > 0 &&
                           std::abs(vertex) < std::abs(earlier_step_) / 2;
    earlier_step_ = parabolic ? step_ : wider;
    step_ = parabolic ? vertex : golden_section * wider;
    if (parabolic && room < 2 * tolerance) step_ = std::copysign(tolerance, wider);
    return std::copysign(std::max(std::abs(step_), tolerance), step_);
  }

  void narrow_to(const Sample& next) {
    if (next.height() <= best_.height()) {
      (next.x < best_.x ? high_ : low_) = best_;
      third_ = std::exchange(second_, std::exchange(best_, next));
      return;
    }
    (next.x < best_.x ? low_ : high_) = next;
    if (next.height() <= second_.height() || second_.x == best_.x) {
      third_ = std::exchange(second_, next);
    } else if (next.height() <= third_.height() || third_.x == best_.x || third_.x == second_.x) {
      third_ = next;
    }
  }

  const ScalarFunction& function_;
  const ScalarSettings& settings_;
  Progress& progress_;
  double absolute_ = 0;
  double highest_ = -infinity;
  Sample low_, high_;  // The ends of the interval.
  Sample best_, second_, third_;
  double step_ = 0;
  double earlier_step_ = 0;
};

}  // namespace

Outcome minimize_scalar(const ScalarFunction& function, In points, bool bounded,
                        const ScalarSettings& settings, Progress& progress) {
  assert(points.size() == 2 || (points.size() == 3 && !bounded));
  return ScalarSearch(function, settings, progress).run(points, bounded);
}

}  // namespace talweg::descent
