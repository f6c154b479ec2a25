// Finite differences of a vector function: the choice of each step, and the Jacobian from them.
//
// A step is a share of its variable's length, and never leaves the bounds. The share balances
// rounding against truncation (Nocedal and Wright, section 8.1).
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "linalg/dense.hpp"
#include "solve/task/box.hpp"

namespace talweg::differences {

using namespace linalg;

/// Fills its second argument with the function's values at its first.
using Code = std::function<void(In, Out)>;

/// The size of a variable near zero, as a share of a value that shows its units.
inline constexpr double typical_share = 1.0 / 16;

enum class Scheme {
  forward,    ///< One call for each variable, and half the digits.
  central,    ///< Two calls, and two thirds of the digits. One-sided at a bound or a domain's edge.
  curvature,  ///< The same, with steps that also suit second differences.
};

struct Options {
  /// The size of each variable when it is near zero. By default, 1.
  Vector typical_sizes;
  /// For residuals, which have like units. A variable's length is then measured by its effect on
  /// them, so that its units and offset do not matter. Otherwise the length is its size.
  bool by_effect = false;
  /// The places of the nonzero entries, sorted by column. With none, the Jacobian is dense. Columns
  /// that share no row are moved together (Curtis, Powell and Reid, 1974).
  std::vector<std::int32_t> row;
  std::vector<std::int32_t> column;
  /// Evaluates many points at once, each a row of `points`, and so in parallel if it likes.
  std::function<void(In points, Out values)> evaluate_many;
};

/// Norms over some rows: of the values, which sets their rounding error, and of how much they vary.
struct Spread {
  double size = 0;
  double variation = 0;
};

struct Request {
  Scheme scheme = Scheme::central;
  /// The relative error of the values: more than epsilon for float32, or for differences.
  double precision = epsilon;
  /// Steps to take in place of chosen ones.
  In steps;
  /// If given, receives the second derivative beside each entry.
  Out curvatures;
  /// The rest is for `Options::by_effect`. The measured noise of each value, beyond rounding.
  double deviation = 0;
  /// Of all the rows, each times its weight if there are any. If absent, it is estimated.
  std::optional<Spread> spread;
  In weights;
};

/// Remembers the lengths that it has measured. The `code` of a Jacobian must not call the same one.
class Differencer {
 public:
  Differencer(descent::Box box, Options options);

  /// `values` are those of `code` at x. Writes the entries column after column.
  void jacobian(const Code& code, In x, In values, const Request& request, Out entries);
  /// The derivative along a direction, by one forward difference.
  void along(const Code& code, In x, In values, In direction, double precision, Out derivative);

  /// The first move of each variable in the last Jacobian; 0 for one that is fixed.
  [[nodiscard]] In offsets() const { return offsets_; }
  /// How many calls a forward difference of all `size` variables takes.
  [[nodiscard]] std::size_t group_count(std::size_t size);
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] double typical_size(std::size_t j) const {
    return options_.typical_sizes.empty() ? 1 : options_.typical_sizes[j];
  }
  void forget() { variables_.clear(); }

 private:
  struct Call;
  struct Variable {
    double length = 0;      ///< As measured; 0 until it is.
    double precision = 0;   ///< The error of its rows, relative to their variation.
    double slope_norm = 0;  ///< Of its column in the last trial.
    int failures = 0;       ///< Trials of this Jacobian that were not finite.
    bool forward = false;   ///< Whether its column still awaits a second side.
  };

  [[nodiscard]] double length(In x, std::size_t j) const;
  [[nodiscard]] double planned_step(const Call& call, std::size_t j) const;
  [[nodiscard]] double offset_inside(std::size_t j, double step) const;
  template <class Test>
  void select(const Test& prepare);
  template <class Use>
  void evaluate(const Call& call, In offsets, const Use& use);
  void take_first_side(const Call& call);
  void take_second_side(const Call& call);
  double next_step(const Call& call, std::size_t j, int trial);
  double next_step_by_size(const Call& call, std::size_t j, int trial);
  double next_step_by_effect(const Call& call, std::size_t j);
  void measure_terms(const Call& call);

  descent::Box box_;
  Options options_;
  /// In a sparse Jacobian, column j's entries run from starts_[j] to starts_[j + 1].
  Indices starts_;
  std::vector<Indices> groups_;
  /// The groups that are still to be evaluated.
  std::vector<const Indices*> pending_;
  std::vector<Variable> variables_;
  double deviation_ = 0;
  Vector first_values_;
  std::vector<Spread> row_spreads_;
  Vector x_, offsets_, second_offsets_, points_, samples_, scratch_;
};

/// The share of a variable's length that a step takes, for values of that relative precision.
[[nodiscard]] double step_share(Scheme scheme, double precision);

/// The relative error of central differences of such values.
[[nodiscard]] inline double central_error(double precision) {
  return 3 * std::pow(precision, 2.0 / 3);
}

}  // namespace talweg::differences
