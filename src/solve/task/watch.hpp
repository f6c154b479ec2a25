// Noticing, from the iterates alone, a run that will never settle.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "talweg/result.hpp"

namespace talweg::descent {

/// Follows the objective's fall while some size (of x, or of the gradient) grows tenfold again and
/// again. A fall that keeps its pace has no bottom; one that tapers nears a limit never reached.
class Runaway {
 public:
  explicit Runaway(double first_value = unknown) : first_value_(first_value) {}

  void note(double size, double value);

  /// Over how many tenfold growths in a row the fall has kept its pace, or has tapered.
  [[nodiscard]] double steady_decades() const {
    return value_ < first_value_ && fallen_ > 0.01 * (std::abs(value_) + first_value_ - value_)
               ? steady_
               : 0;
  }
  [[nodiscard]] double size() const { return size_; }
  [[nodiscard]] double tapering_decades() const { return tapering_; }

 private:
  double size_ = 0;
  double value_ = unknown;
  double first_value_;
  double pace_ = 0;
  double steady_ = 0;
  double fallen_ = 0;  // While it was steady.
  double tapering_ = 0;
};

/// The lowest objective before each tenfold growth of x. Along a valley that only nears its limit
/// at infinity, x ends far beyond where nearly all of the fall was made.
class Milestones {
 public:
  void note(double size, double value);
  [[nodiscard]] bool wandered_to(double size, double value) const;

 private:
  struct Milestone {
    double size;
    double value;
  };
  std::vector<Milestone> passed_;
  double first_value_ = unknown;
};

/// Counts the iterations since the last sign of progress. Once the objective stops changing, a
/// shrinking gradient is still one.
class Stagnation {
 public:
  /// Returns whether the value is a new low.
  bool note_value(double value);
  void note_slope(double gradient_norm);
  void forgive() { since_fall_ = since_progress_ = 0; }

  [[nodiscard]] std::size_t since_fall() const { return since_fall_; }
  [[nodiscard]] std::size_t since_progress() const { return since_progress_; }

 private:
  double lowest_value_ = infinity;
  double least_slope_ = infinity;
  std::size_t since_fall_ = 0;
  std::size_t since_progress_ = 0;
};

/// Follows a run of fixed steps, which may rise for a while and still converge.
class Divergence {
 public:
  explicit Divergence(double first_value) : first_(first_value), last_(first_value), best_(last_) {}

  void note(double value);

  [[nodiscard]] bool certain() const;
  /// Whether the run is above its start and still rising.
  [[nodiscard]] bool likely() const { return last_ > first_ && rises_ >= 3; }

 private:
  double first_;
  double last_;
  double best_;
  double first_change_ = 0;
  std::size_t rises_ = 0;
};

}  // namespace talweg::descent
