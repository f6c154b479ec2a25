// Choosing the rows of the data to use.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "expr/graph.hpp"
#include "io/columns.hpp"
#include "problem/binding/names.hpp"
#include "talweg/options.hpp"
#include "talweg/result.hpp"

namespace talweg {

struct RowChoice {
  /// The columns that will be read. A row with any of them missing or infinite is left out.
  std::span<const std::size_t> needed;
  Axes axes;
  Range range;
  std::string_view where;
  /// A row is left out where this column is 0.
  ColumnIndex weights;
  int threads = 1;
};

/// The chosen rows. They are copied only if they are not one unbroken run.
struct Rows {
  Rows() = default;
  Rows(Rows&&) = default;
  Rows& operator=(Rows&&) = default;

  /// By index in the data; null for a column that is not needed.
  std::vector<const double*> columns;
  std::size_t count = 0;
  /// Rows that were wanted but have a missing value, or could not be read.
  std::size_t skipped = 0;
  /// Each row's number in the data, from 0; empty if they run on from `first`.
  std::vector<std::size_t> numbers;
  std::size_t first = 0;
  std::vector<std::vector<double>> storage;

  [[nodiscard]] std::span<const double> column(std::size_t index) const {
    return {columns[index], count};
  }
  [[nodiscard]] std::size_t number_of(std::size_t row) const {
    return numbers.empty() ? first + row : numbers[row];
  }
};

/// The condition of `--where`, in the graph of a binder to `data` that has bound nothing else.
[[nodiscard]] NodeId bind_condition(Binder& binder, const Data& data, std::string_view where,
                                    Axes axes);

/// The same data, but a column that the condition compares with text is the file's text, if its
/// numbers would make two labels into one.
[[nodiscard]] Data with_labels(Data data, std::string_view where);

[[nodiscard]] Rows select_rows(const Data& data, const RowChoice& choice);

/// Leaves only some of the rows, which are given by their places in rising order.
void keep_rows(std::span<const std::size_t> kept, Rows& rows);

/// Refuses a column unless all its values are finite and above `floor`: "`what` is ... in data row
/// ...; it must be `rule`".
void require_above(const Data& data, const Rows& rows, std::size_t column, double floor,
                   std::string_view what, std::string_view rule, int threads = 1);

/// Of a node that reads no parameter.
[[nodiscard]] std::vector<double> values_in_all_rows(Graph& graph, NodeId node, const Data& data);

/// The warning `rows_skipped`, if any were.
[[nodiscard]] std::optional<Warning> skipped_rows_warning(const Rows& rows);

}  // namespace talweg
