// What the residuals suggest for a new term: the rows where they peak, and their frequencies.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "core/random.hpp"
#include "problem/curve/problem.hpp"

namespace talweg::start {

/// A draw between two positive numbers, evenly in the logarithm.
[[nodiscard]] inline double log_uniform(double least, double most, Random& random) {
  return least * std::pow(most / least, random.uniform());
}

class Features {
 public:
  /// `residuals` are weighted, and the sample was drawn from `all_rows`.
  Features(const FitProblem& sample, std::vector<double> residuals, std::size_t all_rows);
  /// Those of the response itself.
  Features(const FitProblem& sample, std::size_t all_rows);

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
  /// The running sum of the squared residuals, which are smoothed and centred on their median.
  std::vector<double> cumulative_;
  std::size_t all_rows_;
  std::map<NodeId, std::vector<double>> cycles_;
  /// The second of a pair of frequencies, which the next draw returns; or 0.
  double partner_ = 0;
  double work_ = 0;
};

}  // namespace talweg::start
