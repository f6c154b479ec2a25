// Following the first column, whose steady rise or fall tells one table from the next.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>

namespace talweg::io {

class Trend {
 public:
  void add(double value) {
    if (std::isnan(value)) return;
    if (count_++ == 0) {
      first_ = value;
    } else {
      rising_ = rising_ && value > last_;
      falling_ = falling_ && value < last_;
    }
    last_ = value;
  }

  /// Adds one column of a block of rows.
  void add_column(std::span<const double> block, std::size_t column, std::size_t width) {
    Trend trend = *this;
    for (std::size_t i = column; i < block.size() && trend.steady(0); i += width)
      trend.add(block[i]);
    *this = trend;
  }

  /// Whether there are this many values, each beyond the one before.
  [[nodiscard]] bool steady(std::size_t fewest) const {
    return count_ >= fewest && (rising_ || falling_);
  }

  /// Whether the value could come before those seen.
  [[nodiscard]] bool may_precede(double value) const {
    return !steady(3) || !(rising_ ? value > first_ : value < first_);
  }

  /// Whether the value carries on a steady rise or fall.
  [[nodiscard]] bool continues_to(double value) const {
    return steady(3) && (rising_ ? value > last_ : value < last_);
  }

  /// Whether the value goes back to begin again.
  [[nodiscard]] bool restarts_at(double value) const {
    if (value == first_) return steady(2);
    return steady(4) && std::abs(value - first_) < std::abs(value - last_);
  }

 private:
  std::size_t count_ = 0;
  double first_ = 0;
  double last_ = 0;
  bool rising_ = true;
  bool falling_ = true;
};

}  // namespace talweg::io
