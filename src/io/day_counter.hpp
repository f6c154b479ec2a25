// Counting the days in a log that gives only the time of day.
#pragma once

#include <algorithm>
#include <cmath>

namespace talweg::io {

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
