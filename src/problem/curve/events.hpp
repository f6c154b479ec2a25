// Unbinned events, by the extended likelihood (Barlow, 1990): -2 ln L = 2·∫f - 2·Σ log f(x).
//
// The rows of such a problem are a histogram of the events. That is what starts, the test of
// misfit and pictures see, as counts. The cost is that of the events themselves.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "problem/curve/problem.hpp"
#include "problem/noise/histogram.hpp"

namespace talweg {

struct Events {
  Rows rows;
  Histogram histogram;

  [[nodiscard]] Interval range() const { return {histogram.edges.front(), histogram.edges.back()}; }
  [[nodiscard]] double mean_density() const {
    return static_cast<double>(rows.count) / (range().upper - range().lower);
  }
  /// The solver's cost less -2 ln L. It makes the cost positive, and about twice the number of
  /// events in any units.
  [[nodiscard]] double cost_offset() const;
  /// Even steps from one end of the range to the other, at which a barrier keeps the density up.
  [[nodiscard]] std::vector<double> barrier_points() const;
};

/// Takes the problem's rows as events within a range, and gives it their histogram in their place.
void bin_events(Interval range, FitProblem& problem);

/// Its values are where the density may have a peak, a kink or a jump: the zeros of each sum and
/// comparison that is linear in x.
[[nodiscard]] Program compile_breakpoints(PreparedModel& prepared);

[[nodiscard]] std::unique_ptr<squares::Residuals> make_event_residuals(const FitProblem& problem);

/// The distribution that a density gives to events.
class EventSource {
 public:
  /// Refuses a density that is negative, or has no finite integral.
  EventSource(const FitProblem& problem, std::span<const double> point);

  /// A Poisson number of events, whose mean is the integral.
  [[nodiscard]] std::vector<double> draw(Random& random) const;

 private:
  /// The edges of many narrow cells, and the integral up to each.
  std::vector<double> edges_;
  std::vector<double> totals_;
};

}  // namespace talweg
