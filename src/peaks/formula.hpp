// A decomposition as a formula with starts and bounds, such as a user could give to `fit`; and the
// way back, from that fit to its peaks.
#pragma once

#include <string>
#include <vector>

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

struct PeakTerm {
  /// The parameters that are its shape's arguments.
  std::vector<std::string> names;
  /// Its place in the decomposition's lines.
  std::size_t line = 0;
  /// Whether it is a doublet's second peak, scaled by `ratio` and moved by `splitting`.
  bool partner = false;

  /// A call of `function` with its arguments.
  [[nodiscard]] std::string call(std::string_view function, std::string_view variable) const;
};

/// One for each peak, in order of their tops. Their names are numbered in that order.
[[nodiscard]] std::vector<PeakTerm> peak_terms(const Decomposition& whole);

/// These are formulas in `variable`.
[[nodiscard]] std::string baseline_formula(const Decomposition& whole, std::string_view variable);
[[nodiscard]] std::string model_formula(const Decomposition& whole, std::string_view variable);

/// The formula, with each of area1, area2, ... written out in that peak's parameters. `place`
/// starts the message if there is no such peak.
[[nodiscard]] std::string with_areas(const Decomposition& whole, std::string_view formula,
                                     std::string_view place);

/// Adds a start and bounds for each parameter, where the options do not already speak of it. One
/// peak of each doublet is tied to the other.
void add_starts(const Decomposition& whole, FitOptions& options);

/// Where a line is highest.
[[nodiscard]] double top_position(PeakShape shape, const Line& line);

/// The peaks of a fit to these terms.
[[nodiscard]] std::vector<Peak> measure_peaks(PeakShape shape, std::span<const PeakTerm> terms,
                                              const FitResult& result);

}  // namespace talweg::peak_search
