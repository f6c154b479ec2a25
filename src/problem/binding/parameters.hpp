// The parameters of a model or an objective: which are free, fixed, tied or derived, and the starts
// and bounds that the options give them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "problem/binding/names.hpp"
#include "talweg/parameters.hpp"

namespace talweg {

struct Parameter {
  std::string name;
  Role role = Role::free;
  /// Its place among the slots, if it has one.
  std::size_t slot = 0;
  /// Its value, in terms of the slots.
  NodeId node = Graph::zero;
  /// In a centred model, the value of an amplitude is its slot times the exp of this.
  NodeId exponent = Graph::zero;

  [[nodiscard]] bool is_free_slot() const { return role == Role::free && exponent == Graph::zero; }
};

/// What the options of any job say of parameters.
struct ParameterOptions {
  const Values& start;
  std::span<const Bound> bounds;
  std::span<const NamedValue> fix;
  std::span<const Definition> ties;

  /// Every name in them. Those are parameters, whatever else they match.
  [[nodiscard]] std::vector<std::string> names() const;
};

template <class Options>
[[nodiscard]] ParameterOptions parameter_options(const Options& options) {
  return {options.start, options.bounds, options.fix, options.ties};
}

/// "Slots" are the graph's parameters. The free parameters take the first of them.
struct ParameterSpace {
  enum class Kind {
    /// Fixed parameters have slots too, so that one compiled model serves any values. A start in
    /// order has a value for every parameter.
    model,
    /// Fixed parameters are constants, and a start in order is for the free ones alone.
    objective,
  };

  Kind kind = Kind::model;
  /// In the order that results list them. May be empty for code whose variables are all free, and
  /// which no option calls by name.
  std::vector<Parameter> parameters;
  std::size_t free_count = 0;
  std::size_t slot_count = 0;

  [[nodiscard]] const Parameter* find(std::string_view name) const;

  /// Takes the binder's parameters and those of the ties, gives each its role, and rewrites `roots`
  /// in terms of the slots.
  void assign_roles(Binder& binder, const NameRules& rules, const ParameterOptions& options,
                    std::span<NodeId> roots);

  /// Writes the starts and fixed values into `slots`, which arrive as NaN, and narrows the bounds
  /// of the free slots. To fix a parameter that is free here makes its bounds equal.
  void read_values(const ParameterOptions& options, std::span<double> slots,
                   std::span<double> lower, std::span<double> upper) const;
};

[[nodiscard]] std::vector<std::string> names_of(std::span<const Parameter> parameters);

/// "p0", "p1", ...: the names of code's parameters.
[[nodiscard]] std::string numbered_name(std::size_t index);

/// A parsed formula in terms of the slots. It may use `known` and the binder's columns, but bring
/// no new parameter. `what` names it in a refusal.
[[nodiscard]] NodeId bind_among(Binder& binder, const NameRules& rules, NodeId parsed,
                                std::span<const Parameter> known, std::string_view what);

/// Appends each derived quantity to `known`, so that later ones can use it.
void append_derived(Binder& binder, const NameRules& rules, std::span<const Definition> derive,
                    std::vector<Parameter>& known);

}  // namespace talweg
