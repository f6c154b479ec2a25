// The filter line search of Wächter and Biegler (2006): a step must lower either the violation or
// the barrier objective, against the iterate and against each point in the filter.
#pragma once

#include "solve/interior/barrier.hpp"

namespace talweg::descent {

class FilterSearch {
 public:
  explicit FilterSearch(double first_violation)
      : small_violation_(1e-4 * std::max(1.0, first_violation)),
        most_violation_(1e4 * std::max(1.0, first_violation)) {}

  enum class Result {
    moved,
    /// The step promised no more than rounding error.
    negligible,
    failed,
  };
  Result search(Barrier& barrier, const Barrier::Step& step);

  [[nodiscard]] bool admits(Barrier::Merit merit) const;
  /// Bars the points that are not clearly better than this one in either respect.
  void add(Barrier::Merit merit);
  void clear() { entries_.clear(); }

 private:
  [[nodiscard]] bool aims_at_objective(double share) const;
  [[nodiscard]] double shortest_share() const;
  bool takes(Barrier& barrier, const Barrier::Step& step, double share, double judged_share);
  bool takes_correction(Barrier& barrier, double share);

  double small_violation_;
  double most_violation_;
  std::vector<Barrier::Merit> entries_;
  int barred_searches_ = 0;  // In a row, whose last rejection was for the filter's sake alone.
  int resets_ = 0;

  // Of the present search.
  Barrier::Merit here_;
  Barrier::Merit trial_;
  double slope_ = 0;
  double noise_ = 0;
  bool barred_ = false;
  Barrier::Step correction_;
};

/// The share of the predicted decrease that a step must achieve.
inline constexpr double armijo_share = 1e-8;

}  // namespace talweg::descent
