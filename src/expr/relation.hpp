// Relations as text: "x + y <= 1", "0 <= x <= y", "x^2 == 2".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "expr/graph.hpp"
#include "talweg/result.hpp"

namespace talweg {

/// The left side less the right must lie within `limits`.
struct Relation {
  std::string text;
  NodeId difference;
  Interval limits;
};

/// One for each comparison in the text, which may be a chain; none if it has no comparison. A
/// strict inequality is read as the one that includes its edge.
[[nodiscard]] std::vector<Relation> parse_relations(Graph& graph, std::string_view text);

/// The same, but it refuses a text that has none.
[[nodiscard]] std::vector<Relation> parse_constraint(Graph& graph, std::string_view text);

}  // namespace talweg
