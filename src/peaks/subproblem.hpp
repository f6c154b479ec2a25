// The lines around one place, cut out with their rows so that they can be refitted alone. A trial
// then costs the same however long the spectrum is.
#pragma once

#include <vector>

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

class Subproblem {
 public:
  /// Around `focus`, which need not be one of the lines. With `loose_baseline`, each fit has a
  /// straight line of its own too, so that a fault in the baseline cannot pass for a peak.
  Subproblem(const Decomposition& whole, const Line& focus, bool loose_baseline);

  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }
  /// What its rows cost as they are.
  [[nodiscard]] double present_cost() const;
  /// Whether the focus, which must be one of the lines, is so tall and so far from the others and
  /// the ends that it needs no trial.
  [[nodiscard]] bool is_beyond_doubt() const;

  [[nodiscard]] LineFit fit(std::vector<Line> lines) const;
  /// The best fit found with the focus added to `lines`, or with a line there split in two.
  [[nodiscard]] LineFit fit_one_more(const std::vector<Line>& lines) const;
  /// The fit with the focus left out. It must be one of the lines.
  [[nodiscard]] LineFit fit_one_fewer() const;

  /// Whether a line is worth its penalty, times `strictness`.
  [[nodiscard]] bool justifies(const LineFit& with, const LineFit& without,
                               double strictness) const;

  /// Puts these lines in place of its own. `whole` is the decomposition that it was cut from.
  /// The other lines keep their order, and the subproblem is spent.
  void paste(const std::vector<Line>& lines, Decomposition& whole) const;

 private:
  const Decomposition& whole_;
  const Family& family_;
  Line focus_;
  std::vector<std::size_t> indices_;
  std::vector<Line> lines_;
  RowRange rows_;
  std::vector<double> target_;
  Basis basis_;
};

}  // namespace talweg::peak_search
