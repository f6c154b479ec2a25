// The far tails of lines. Over a panel of rows that is well away from a line, its tail is a
// polynomial to within 1e-7 of its height. So the tails are summed at a few Chebyshev nodes in each
// panel, and only their sum is carried to the rows.
#pragma once

#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "peaks/family.hpp"

namespace talweg::peak_search {

/// A run of rows, and the x that they span.
struct Panel {
  RowRange rows;
  double middle = 0;
  double radius = 0;
};

/// The panels, from `first` to before `end`, on which a line is evaluated row by row.
using PanelRange = RowRange;

[[nodiscard]] PanelRange panels_near(const Family& family, const Line& line,
                                     std::span<const Panel> panels);

class Tails {
 public:
  /// The spectrum and the panels must outlive it.
  Tails(const Family& family, const Spectrum& spectrum, std::span<const Panel> panels);

  /// Sums each line over the panels that are not near it.
  void sum(std::span<const Line> lines, std::span<const PanelRange> near);
  /// Adds that sum, times the precision, to a panel's rows.
  void add_to(std::size_t panel, std::span<double> misfit) const;

  /// Takes in the weighted misfit of a panel's rows.
  void take(std::size_t panel, std::span<const double> misfit);
  /// Once all are taken: the part of Jᵀr, for each of a line's slots, that its tails give.
  [[nodiscard]] Line gradient(const Line& line, PanelRange near);

 private:
  /// Runs a program on all the nodes, with these weights but for those of the near panels.
  void run(Evaluator& evaluator, const Line& line, PanelRange near, std::span<double> weights,
           std::span<double> values);

  const LinePrograms& programs_;
  const Spectrum& spectrum_;
  std::span<const Panel> panels_;
  Evaluator adder_;
  Evaluator projector_;
  /// At each node: its x, 1, the sum of the tails, and the misfit that it stands for.
  std::vector<double> x_;
  std::vector<double> ones_;
  std::vector<double> sums_;
  std::vector<double> misfits_;
  std::vector<double> saved_;
};

}  // namespace talweg::peak_search
