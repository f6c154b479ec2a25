// A problem as the user states it, resolved into variables, bounds, starts and graph nodes. Shared
// by minimize, root and grad.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "problem/binding/parameters.hpp"
#include "problem/binding/rows.hpp"
#include "problem/objective/tape.hpp"
#include "solve/task/box.hpp"
#include "talweg/minimize.hpp"

namespace talweg {

/// Formulas are parsed first, then bound all together, since they share their names.
class Statement {
 public:
  /// The options' data must outlive it.
  Statement() = default;
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  /// The variables are those of code: as many as the start or the box has.
  void declare_variables(const MinimizeOptions& options);

  /// Replaces the names in `roots`. Unless the variables were declared, each name that is not a
  /// column or a constant becomes one.
  void bind(std::span<NodeId> roots, const MinimizeOptions& options);

  [[nodiscard]] std::size_t size() const { return tape.variables; }
  [[nodiscard]] std::string name(std::size_t variable) const;

  /// Gives each variable without a start one where `finite` holds, if it can: 0, or else 1.
  void complete_start(const std::function<bool(linalg::In)>& finite);

  /// Every name with its value at x, fixed and tied ones included.
  [[nodiscard]] std::vector<Estimate> parameters(linalg::In x);

  /// Those names, unless the variables are code's and nothing names them.
  [[nodiscard]] std::span<const Parameter> named() const { return space_.parameters; }
  /// One of `named()` or `derived`, with its value at x.
  [[nodiscard]] Estimate estimate(const Parameter& parameter, linalg::In x);

  Tape tape;
  std::vector<std::string> column_names;
  /// NaN where none was given, until `complete_start`.
  linalg::Vector start;
  descent::Box box;
  std::vector<Parameter> derived;
  DataUse data_use;
  std::vector<Warning> warnings;

 private:
  void bind_code(std::span<NodeId> roots, const MinimizeOptions& options);
  void bind_formulas(std::span<NodeId> roots, const MinimizeOptions& options);
  void derive(Binder& binder, const NameRules& rules, const MinimizeOptions& options);
  void use_data(const Binder& binder, std::span<const NodeId> roots, Axes axes,
                const MinimizeOptions& options);
  void read_values(const MinimizeOptions& options);

  ParameterSpace space_ = {ParameterSpace::Kind::objective};
  /// Of the variables. Empty for code whose variables are p0, p1, ...
  std::vector<std::string> names_;
  Rows rows_;
};

}  // namespace talweg
