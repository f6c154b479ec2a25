// A model of one or several statements: names for values, responses, and differential equations.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "expr/parser.hpp"

namespace talweg {

inline constexpr std::size_t most_responses = 200;
inline constexpr std::size_t most_states = 200;

/// Formulas read a state as the Symbol of its name. An equation in x'' has the states x and x'.
struct StateEquation {
  std::string name;
  NodeId slope = Graph::zero;
  std::optional<NodeId> initial;
};

struct DifferentialEquations {
  std::vector<StateEquation> states;
  /// The time of the initial values, if any is given.
  std::optional<NodeId> initial_time;
};

/// The names that `:=` defines have been replaced by their values.
struct Statements {
  /// If there are several, each has a left side. A complex one has become two, whose left sides for
  /// the response Z are `Z.real` and `Z.imag`. There may be none if there are states.
  std::vector<Sides> responses;
  DifferentialEquations equations;
};

[[nodiscard]] Statements parse_statements(Graph& graph, std::string_view formula);

}  // namespace talweg
