// A model as a sum of terms, each a shape times a linear parameter: its separable form.
#pragma once

#include <utility>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg::start {

using Indices = std::vector<std::size_t>;

struct Term {
  /// Empty for the one term, if any, that no linear parameter scales.
  Indices linear;
  /// The nonlinear parameters, in order. Terms may share them.
  Indices shape;
};

using Pairs = std::vector<std::pair<std::size_t, std::size_t>>;

/// The parameters that would trade places if two lists did, leaving out those in both. Empty if the
/// lists differ in length.
[[nodiscard]] Pairs counterparts(const Indices& first, const Indices& second);

struct Separation {
  /// A linear parameter that is in no term belongs to the baseline.
  std::vector<Term> terms;
  /// Sets of nonlinear parameters, smaller than a term, that are worth drawing afresh together.
  std::vector<Indices> parts;
  /// Ways in which two terms may trade places.
  std::vector<Pairs> pairings;
  /// Parameters that move a jump in the model.
  Indices jumps;
};

/// From the graph; or, for a callback, by calling it.
[[nodiscard]] Separation separate(const FitProblem& sample);

/// For a callback: what `linear_parameters` gives for a graph.
[[nodiscard]] std::vector<char> linear_by_trial(const FitProblem& sample);

/// Whether a callback gives these rows the same values when it is given no others.
[[nodiscard]] bool is_row_by_row_by_trial(const FitProblem& problem, const Indices& rows);

}  // namespace talweg::start
