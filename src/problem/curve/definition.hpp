// What a Model holds: a graph whose names are not yet bound to any data, or a callback.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/recent.hpp"
#include "expr/statements.hpp"
#include "talweg/model.hpp"

namespace talweg {

struct PreparedModel;

/// What stands for the formula of a model that has none.
inline constexpr std::string_view callback_formula = "(a function)";

struct ModelDefinition {
  std::string formula;
  Graph graph;
  Sides sides;
  /// If there are several responses or any states. `sides` are then those of the first response.
  std::optional<Statements> statements;
  /// For a function: its parameters in order, which no column can be mistaken for.
  std::vector<std::string> parameters;
  std::optional<Callback> callback;

  /// Null if it has no states.
  [[nodiscard]] const DifferentialEquations* equations() const {
    return statements && !statements->equations.states.empty() ? &statements->equations : nullptr;
  }

  /// The latest preparations, each under a key that spells out all that it depends on.
  mutable Recent<std::pair<std::string, std::shared_ptr<const PreparedModel>>> prepared;
  mutable std::mutex prepared_mutex;
};

/// Gives a definition the graph and the statements of a formula.
void parse_model(std::string_view formula, ModelDefinition& definition);

}  // namespace talweg
