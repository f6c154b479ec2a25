// Following a column's values down the rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

namespace talweg::io {

/// The steady rise or fall of the first column tells one table from the next.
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

/// Counts the days in a log that gives only the time of day.
class DayCounter {
 public:
  /// The next row's time, as seconds since the midnight before its run of rising times began.
  double counted(double clock) {
    constexpr double day = 86400;
    if (std::isnan(clock)) return clock;
    const double step = clock - last_;
    // A run that falls back to where it began, or later, may be the next of several series.
    const bool overnight = step < 0 && last_ < day &&
                           step + day <= std::min(2 * longest_step_, day / 12) && in_order_ &&
                           (days_ > 0 || clock < first_);
    if (overnight) {
      ++days_;
    } else if (step >= 0 && (days_ == 0 || clock != first_ || step <= 2 * longest_step_)) {
      longest_step_ = std::max(longest_step_, step);
    } else {
      in_order_ = in_order_ && (std::isnan(first_) || clock == first_);
      first_ = clock;
      days_ = 0;
    }
    last_ = clock;
    return clock + days_ * day;
  }

 private:
  double first_ = NAN;
  double last_ = NAN;
  double longest_step_ = 0;
  int days_ = 0;
  /// The times have only risen, passed midnight, or begun again from the first.
  bool in_order_ = true;
};

}  // namespace talweg::io
