// A Jacobian that is stored whole, stored by its nonzero entries, or known only by its products.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "linalg/vectors.hpp"

namespace talweg::linalg {

struct Jacobian {
  enum class Form { dense, by_rows, entries, products };

  Form form = Form::dense;
  std::size_t rows = 0;
  std::size_t columns = 0;
  /// Column after column if it is `dense`, or else `by_rows`. Of `entries`, entry k lies at
  /// (row[k], column[k]), and entries in the same place add up.
  std::vector<double> values;
  std::vector<std::int32_t> row;
  std::vector<std::int32_t> column;
  /// For `products`: writes J·v, or Jᵀ·v.
  std::function<void(In v, bool transposed, Out product)> multiply;

  /// Makes room for every value, or for those at the places given. The values are left to be
  /// written.
  void reset(Form new_form, std::size_t new_rows, std::size_t new_columns,
             std::span<const std::int32_t> entry_rows = {},
             std::span<const std::int32_t> entry_columns = {});
  /// Appends an entry.
  void add(std::size_t i, std::size_t j, double value) {
    row.push_back(static_cast<std::int32_t>(i));
    column.push_back(static_cast<std::int32_t>(j));
    values.push_back(value);
  }

  void times(In v, Out product) const;
  void transposed_times(In v, Out product) const;
  /// The diagonal of Jᵀ·W²·J. From products it is only an estimate.
  void column_squares(In row_weights, Out squares) const;
  /// Column after column.
  void write_dense(Out table) const;

  /// Calls `visit(row, column, value)` for each stored entry.
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (form == Form::entries) {
      for (std::size_t k = 0; k < values.size(); ++k) visit(row[k], column[k], values[k]);
    } else if (form == Form::by_rows) {
      for (std::size_t i = 0; i < rows; ++i) {
        for (std::size_t j = 0; j < columns; ++j) visit(i, j, values[i * columns + j]);
      }
    } else if (form == Form::dense) {
      for (std::size_t j = 0; j < columns; ++j) {
        for (std::size_t i = 0; i < rows; ++i) visit(i, j, values[j * rows + i]);
      }
    }
  }
};

}  // namespace talweg::linalg
