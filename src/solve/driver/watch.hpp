// Noticing, from the iterates alone, a run that stagnates, diverges or has no minimum to reach.
#pragma once

#include "solve/methods/traits.hpp"
#include "solve/task/task.hpp"

namespace talweg::descent {

/// Follows the objective's decrease while some size (of x, or of the gradient) grows tenfold again
/// and again. One that keeps its rate is unbounded.
class DecreaseRate {
 public:
  explicit DecreaseRate(double first_value) : first_value_(first_value) {}

  void note(double new_size, double value) {
    constexpr double kept_rate = 0.7;
    if (new_size > 0.01 * size && new_size < 10 * size) return;
    const bool further = size > 0 && new_size > size && value < value_;
    const double decades = further ? std::log10(new_size / size) : 0;
    const double before = std::exchange(rate_, further ? (value_ - value) / decades : 0);
    const bool steady = further && rate_ >= kept_rate * before;
    steady_ = steady ? steady_ + decades : 0;
    decrease_ = steady ? decrease_ + value_ - value : 0;
    size = new_size;
    value_ = value;
  }

  /// Whether the rate has held over so many decades, and for a fair share of the whole decrease.
  [[nodiscard]] bool steady_over(double decades) const {
    return steady_ > decades && value_ < first_value_ &&
           decrease_ > 0.01 * (std::abs(value_) + first_value_ - value_);
  }

  double size = 0;

 private:
  double first_value_;
  double value_ = unknown;
  double rate_ = 0;
  double steady_ = 0;
  double decrease_ = 0;  // While it was steady.
};

class Watch {
 public:
  /// `first_value` is the objective where the first stage began.
  Watch(const Task& task, const Point& start, double first_value)
      : task_(task),
        outward_(task.constrained() ? start.value : first_value),
        steepening_(outward_),
        start_(start.value),
        last_(start_),
        lowest_(start_),
        slope_(task.gradient_norm(start)) {}

  /// In a large problem the norms are a fair part of the work, so most iterates go without.
  void note(const Point& point, Progress& progress) {
    const bool small = point.x.size() <= most_dense_variables;
    if (++count_; point.violation <= rough_feasibility && (small || count_ % 4 == 0)) {
      const double size = norm(point.x);
      outward_.note(size, point.value);
      progress.note_size(size, point.value);
    }
    if (small && !point.gradient.empty() && !task_.constrained()) {
      const double before = std::exchange(slope_, task_.gradient_norm(point));
      contraction = slope_ < before ? slope_ / before : 1;
      steepening_.note(slope_, point.value);
    }
    if (first_change_ == 0) first_change_ = std::abs(point.value - start_);
    rises_ = point.value > last_ ? rises_ + 1 : 0;
    last_ = point.value;
    ++since_decrease_;
    ++since_progress_;
    if (point.value < lowest_) {
      lowest_ = point.value;
      least_slope_ = infinity;
      restart();
    } else if (const double slope = task_.gradient_norm(point); slope < 0.9 * least_slope_) {
      // Once the objective stops changing, a shrinking gradient is still progress.
      least_slope_ = slope;
      since_progress_ = 0;
    }
  }

  void restart() { since_decrease_ = since_progress_ = 0; }

  /// Whether it has made no progress for longer than is usual with that step rule.
  [[nodiscard]] bool stagnates(Rule rule, std::size_t variables) const {
    if (rule == Rule::simplex) return since_decrease_ > 100 + 20 * variables;
    const std::size_t patience = rule == Rule::trust_region ? 5 : 50;
    return since_progress_ > patience || since_decrease_ > 20 * patience;
  }

  /// Fixed steps may rise for a while and still converge.
  [[nodiscard]] bool rises_for(std::size_t steps) const {
    return last_ > start_ && rises_ >= steps;
  }
  [[nodiscard]] bool diverges() const {
    constexpr double vast_rise = 1e8;
    constexpr std::size_t long_rise = 200;
    const double usual = std::max(first_change_, start_ - lowest_);
    return !(last_ < infinity) || last_ - start_ > vast_rise * usual || rises_for(long_rise);
  }

  /// Whether the objective keeps falling as the gradient grows, or as x does.
  [[nodiscard]] bool nears_pole() const {
    return lacks_floor() && steepening_.steady_over(suggestive);
  }
  [[nodiscard]] bool seems_unbounded() const { return nears_pole() || escapes(suggestive); }

  /// The same on evidence that suffices to stop a run while its steps still succeed.
  [[nodiscard]] bool is_unbounded() const { return escapes(conclusive); }

  /// The share of the gradient that the last step left, up to 1.
  double contraction = 1;

 private:
  // Decades of growth.
  static constexpr double suggestive = 8;
  static constexpr double conclusive = 40;

  [[nodiscard]] bool lacks_floor() const { return task_.structure.floor == -infinity; }
  [[nodiscard]] bool escapes(double decades) const {
    return lacks_floor() && outward_.steady_over(decades) && outward_.size > std::pow(10, decades);
  }

  const Task& task_;
  DecreaseRate outward_;
  DecreaseRate steepening_;
  double start_;
  double last_;
  double lowest_;
  double slope_;
  double least_slope_ = infinity;
  double first_change_ = 0;
  std::size_t count_ = 0;
  std::size_t rises_ = 0;
  std::size_t since_decrease_ = 0;
  std::size_t since_progress_ = 0;
};

}  // namespace talweg::descent
