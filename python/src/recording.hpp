// One traced call of a Python function: the graph that it builds, and the arrays that it captures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "arrays.hpp"
#include "expr/arrays.hpp"

namespace talweg {
struct ModelDefinition;
}

namespace talweg::python {

/// Thrown, into the user's code, at something that a graph cannot express.
struct Untraceable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Which other way of tracing may succeed where one was refused.
enum class Remedy : std::uint8_t {
  none,
  /// A mirrored copy of the function: see talweg/_tracing/mirror.py.
  mirror,
  /// An ndarray for x, in place of a tracer.
  plain_x,
};

/// The graph's parameters are the function's, and its column k is `columns()[k]`.
class Recording {
 public:
  struct Captured {
    Array numbers;
    /// Empty unless it is a predictor.
    std::string name;
  };

  /// A call of `talweg.odeint`.
  struct Solved {
    NodeId times;
    std::vector<NodeId> states;
    /// The initial time, the slopes, and the initial values. In them, the parameters after the
    /// function's stand for the time and the states.
    std::vector<NodeId> equations;
  };

  /// Arrays of `rows` values have the extent `data_rows`. At `point`, a tracer that outlives the
  /// call takes its value.
  Recording(std::size_t rows, std::vector<double> point, bool mirrored);

  /// Throws Untraceable. The first reason is kept, even if the user's code catches the exception.
  [[noreturn]] void refuse(const std::string& reason, Remedy other_way = Remedy::none);
  /// The same for Python, which raises the exception itself in a tenth of the time.
  void note_refusal(const std::string& reason, Remedy other_way);

  /// A column that is not copied. The predictors come before any other.
  NodeId add_predictor(Array numbers, std::string name);
  /// A copy of an array as a column; or a constant if its values are all the same.
  NodeId capture(const Array& numbers);
  [[nodiscard]] const std::vector<Captured>& columns() const { return columns_; }
  [[nodiscard]] std::vector<const double*> column_starts() const;

  /// As `gather`, but a column that is no predictor is rearranged at once.
  NodeId take(NodeId node, RowList picked);
  /// A column's values at some rows, with `filler` for `no_row`.
  [[nodiscard]] Array column_rows(std::size_t column, const RowList& picked, double filler);
  /// The sum of `count` of a node's rows, from `first` on.
  NodeId sum(NodeId node, std::size_t first, std::size_t count);

  /// The node's `count` values. It leaves the graph as it is.
  [[nodiscard]] std::vector<double> evaluate(NodeId node, std::size_t count,
                                             std::span<const double> at) const;
  /// The values at `point` of a node that has rows, or the one of a uniform node.
  const Array& numbers(NodeId node);
  /// 0, 1, 2, ... as an ndarray of at least `count` 32-bit integers.
  nb::handle counting(std::size_t count);

  Graph graph;
  std::size_t rows;
  std::vector<double> point;
  bool mirrored;
  /// False once the call has returned.
  bool open = true;
  /// Whether the user's code is running, so that the stack shows where a refusal comes from.
  bool running = false;
  std::string refusal;
  bool refusal_has_place = false;
  Remedy remedy = Remedy::none;
  /// Whether some values of a predictor were taken as numbers, so that the graph serves no others.
  bool froze_predictors = false;
  /// Counts the operations so far that were not elementwise.
  std::size_t reads_across_rows = 0;
  std::vector<Solved> solved;
  /// For talweg/_tracing/values.py: the tracers that wrap ndarrays. Null until there is one.
  nb::object wrappers;

 private:
  std::vector<Captured> columns_;
  std::unordered_multimap<std::size_t, std::size_t> columns_by_hash_;
  std::unordered_map<NodeId, Array> numbers_;
  nb::object counting_;
  std::size_t counted_ = 0;
};

/// A node whose rows are these uniform nodes, if they are a few formulas that differ in their
/// constants and variables. Those constants become columns.
[[nodiscard]] std::optional<NodeId> vectorized(Recording& recording,
                                               const std::vector<NodeId>& scalars);

struct RowFormula {
  Graph graph;
  NodeId root;
  /// If the root reads states: their equations as `Recording::Solved` has them, and then the column
  /// of times.
  std::vector<NodeId> equations;
};
/// A model's value as a formula of its parameters and of columns that have the data's rows, with no
/// gathers or calls, if it can be so written. It may add columns to the recording, and take its
/// graph.
[[nodiscard]] std::optional<RowFormula> row_formula(Recording& recording, NodeId root);

/// Gives a definition the equations of a formula that has some, and returns the formula's value
/// with their solution in place of the states. The definition's graph began as a copy of the
/// formula's, and has the function's parameters.
[[nodiscard]] NodeId define_equations(RowFormula& formula, ModelDefinition& definition);

/// Whether a trace's values are those of a real call, to rounding error. `slack` is a further
/// difference to allow.
[[nodiscard]] bool same_values(std::span<const double> traced, std::span<const double> called,
                               double slack = 0);

/// A point near x at which nothing vanishes by chance.
[[nodiscard]] std::vector<double> nearby_point(std::span<const double> x);
/// Whether x is not such a point. A trace that lacks a term is still right where that term is zero.
[[nodiscard]] bool needs_second_check(std::span<const double> x);

/// An attribute of `talweg._untraced`, which words and reports the reasons.
[[nodiscard]] nb::object untraced(const char* name);
/// The reason to give if a check fails.
[[nodiscard]] std::string false_trace(nb::handle function);

}  // namespace talweg::python
