// The functions that a formula can call: operations, and formulas over them.
#pragma once

#include <span>
#include <string_view>

#include "expr/complex.hpp"

namespace talweg {

/// A function that is defined by a formula.
struct NamedFormula {
  std::string_view name;
  /// Separated by commas.
  std::string_view arguments;
  std::string_view formula;
};

/// Line shapes, baselines and other standard curves.
[[nodiscard]] std::span<const NamedFormula> curve_formulas();

/// Letter case does not matter. Refuses an unknown name, or the wrong number of arguments.
[[nodiscard]] ComplexNode call_function(Graph& graph, std::string_view name,
                                        std::span<const ComplexNode> arguments);
/// The same for a function whose value is real.
[[nodiscard]] NodeId call_function(Graph& graph, std::string_view name,
                                   std::span<const NodeId> arguments);

}  // namespace talweg
