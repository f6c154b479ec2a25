// What the part of the data that is still unexplained suggests: where to look, and how fast.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "core/random.hpp"
#include "problem/curve/problem.hpp"

namespace talweg::start {

/// Between two positive numbers, evenly in the logarithm; `share` runs from 0 to 1.
[[nodiscard]] inline double log_between(double least, double most, double share) {
  return least * std::pow(most / least, share);
}

class Clues {
 public:
  /// `residuals` are weighted, and the sample was drawn from `all_rows`.
  Clues(const FitProblem& sample, std::vector<double> residuals, std::size_t all_rows);
  /// With nothing explained yet.
  Clues(const FitProblem& sample, std::size_t all_rows);

  /// A row, most often one where the residuals peak.
  [[nodiscard]] std::size_t draw_row(Random& random) const;
  /// A number of cycles over the range of some values, most often a peak of the periodogram against
  /// them. `times` gives the values, and is called once for each `key`.
  [[nodiscard]] double draw_cycles(NodeId key, const std::function<std::vector<double>()>& times,
                                   Random& random);
  /// The work spent on periodograms since the last call, in the units of Trials::work.
  [[nodiscard]] double take_work() { return std::exchange(work_, 0); }

 private:
  std::vector<double> signal_;
  /// Each row is here about as often as the residuals around it deserve.
  std::vector<std::size_t> lots_;
  std::size_t all_rows_;
  std::map<NodeId, std::vector<double>> cycles_;
  double partner_ = 0;
  double work_ = 0;
};

}  // namespace talweg::start
