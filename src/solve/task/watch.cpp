// Noticing a run that will never settle.
#include "solve/task/watch.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::descent {

void Runaway::note(double size, double value) {
  if (size > 0.01 * size_ && size < 10 * size_) return;
  if (size_ > 0 && size > size_ && value < value_) {
    const double decades = std::log10(size / size_);
    const double pace = (value_ - value) / decades;
    const bool steady = pace >= 0.7 * pace_;
    steady_ = steady ? steady_ + decades : 0;
    fallen_ = steady ? fallen_ + value_ - value : 0;
    tapering_ = steady ? 0 : tapering_ + decades;
    pace_ = pace;
  } else {
    steady_ = fallen_ = tapering_ = pace_ = 0;
  }
  size_ = size;
  value_ = value;
}

void Milestones::note(double size, double value) {
  if (passed_.empty()) first_value_ = value;
  if (passed_.empty() || size > 10 * passed_.back().size) passed_.push_back({size, value});
  passed_.back().value = std::min(passed_.back().value, value);
}

bool Milestones::wandered_to(double size, double value) const {
  return std::ranges::any_of(passed_, [&](const Milestone& then) {
    const double since = then.value - value;
    return then.size > 0 && size > 300 * then.size && since > 0 &&
           since < 1e-3 * (first_value_ - value);
  });
}

bool Stagnation::note_value(double value) {
  ++since_fall_;
  ++since_progress_;
  if (!(value < lowest_value_)) return false;
  lowest_value_ = value;
  least_slope_ = infinity;
  forgive();
  return true;
}

void Stagnation::note_slope(double gradient_norm) {
  if (!(gradient_norm < 0.9 * least_slope_)) return;
  least_slope_ = gradient_norm;
  since_progress_ = 0;
}

void Divergence::note(double value) {
  if (first_change_ == 0) first_change_ = std::abs(value - first_);
  rises_ = value > last_ ? rises_ + 1 : 0;
  last_ = value;
  best_ = std::min(best_, value);
}

bool Divergence::certain() const {
  if (!std::isfinite(last_)) return true;
  const double usual = std::max(first_change_, first_ - best_);
  return last_ - first_ > 1e8 * usual || (last_ > first_ && rises_ >= 200);
}

}  // namespace talweg::descent
