// The differential equations of a model, bound to its data. The curve reads their solution as nodes
// of its graph. What they take from the rows of a group, such as a dose, lies in slots of its own.
#pragma once

#include <string>
#include <vector>

#include "expr/statements.hpp"
#include "ode/solution.hpp"
#include "problem/curve/problem.hpp"

namespace talweg {

/// Of a fit's integration, until its residuals show that the data are more precise.
inline constexpr double usual_tolerance = 1e-8;

/// The errors of an integration must be far below those of the estimates, which only the residuals
/// show. Given their share of the data's squares, returns the tolerance for that, unless the usual
/// one will do.
[[nodiscard]] std::optional<double> finer_tolerance(double unexplained, std::size_t rows);

struct Dynamics {
  std::vector<std::string> names;
  /// In terms of the slots.
  ode::Equations equations;
  /// The curve in terms of `equations.states`, and the solution for each of those.
  NodeId observed = Graph::zero;
  std::vector<NodeId> solution;
  /// The rates that may trade places, as those of absorption and elimination can.
  std::vector<Exchange> exchanges;

  /// The columns that the equations read. Each has one value in all of a group's rows.
  std::vector<BoundName> constants;
  /// Whether no initial value is written, so that they are fitted at the earliest row.
  bool starts_at_first_row = false;
  /// The last of the model's slots: the tolerance, the time of that row, and the constants.
  std::size_t tolerance_slot = 0;
  /// In a result, the values of those slots.
  std::vector<double> held;

  [[nodiscard]] double held_at(std::size_t slot) const { return held.at(slot - tolerance_slot); }
  [[nodiscard]] std::size_t first_time_slot() const { return tolerance_slot + 1; }
  [[nodiscard]] std::size_t constant_slot(std::size_t k) const { return tolerance_slot + 2 + k; }
};

/// Binds the names of a curve and its equations, and lists their roots with the curve first. The
/// prepared model must have its measured curves, and `rules` the time as x.
[[nodiscard]] std::vector<NodeId> bind_equations(const DifferentialEquations& written, NodeId curve,
                                                 Binder& binder, NameRules rules,
                                                 const PreparedModel& prepared);

/// Once those roots are in terms of the slots: gives the model its curve, its dynamics and their
/// slots. Its predictors, which are the binder's columns, lose the constants and begin with the
/// time.
void solve_equations(const DifferentialEquations& written, std::vector<NodeId> roots,
                     PreparedModel& prepared);

/// Fills the slots of the dynamics from the fitted rows. Refuses a constant that varies.
void read_constants(const Data& data, const FitOptions& options, FitProblem& problem);

/// Refuses a shared initial value that would stand at another time in each block.
void require_common_first_time(std::span<const FitProblem> blocks, std::span<const char> shared);

/// The values of those slots; none if the model has no dynamics.
[[nodiscard]] std::span<const double> slots_of_dynamics(const FitProblem& problem);

/// A copy of the problem's model that holds the values of those slots.
[[nodiscard]] std::shared_ptr<const PreparedModel> with_held_constants(const FitProblem& problem);

/// The one value that a constant's column has in some rows, of which any may be empty; NaN if all
/// are. `cure` ends the refusal if it has several.
[[nodiscard]] double sole_value(const Data& data, std::size_t column, const Rows& rows,
                                std::string_view cure);

}  // namespace talweg
