// A Jacobian that is stored whole, stored by its nonzero entries, or known only by its products.
#include "linalg/jacobian.hpp"

#include <algorithm>
#include <cassert>

#include "core/random.hpp"

namespace talweg::linalg {

void Jacobian::reset(Form new_form, std::size_t new_rows, std::size_t new_columns,
                     std::span<const std::int32_t> entry_rows,
                     std::span<const std::int32_t> entry_columns) {
  assert(new_form != Form::products && entry_rows.size() == entry_columns.size());
  form = new_form;
  rows = new_rows;
  columns = new_columns;
  row.assign(entry_rows.begin(), entry_rows.end());
  column.assign(entry_columns.begin(), entry_columns.end());
  values.resize(form == Form::entries ? row.size() : rows * columns);
}

void Jacobian::times(In v, Out product) const {
  if (form == Form::products) return multiply(v, false, product);
  std::ranges::fill(product, 0);
  for_each([&](std::size_t i, std::size_t j, double value) { product[i] += value * v[j]; });
}

void Jacobian::transposed_times(In v, Out product) const {
  if (form == Form::products) return multiply(v, true, product);
  std::ranges::fill(product, 0);
  for_each([&](std::size_t i, std::size_t j, double value) { product[j] += value * v[i]; });
}

void Jacobian::column_squares(In row_weights, Out squares) const {
  std::ranges::fill(squares, 0);
  if (form != Form::products) {
    return for_each([&](std::size_t i, std::size_t j, double value) {
      squares[j] += value * row_weights[i] * value * row_weights[i];
    });
  }
  // For normal z, the mean square of (Jᵀz)[j] is that of column j.
  constexpr int probes = 12;
  Random random(0);
  std::vector<double> probe(rows);
  std::vector<double> product(columns);
  for (int k = 0; k < probes; ++k) {
    for (std::size_t i = 0; i < rows; ++i) probe[i] = random.normal() * row_weights[i];
    multiply(probe, true, product);
    for (std::size_t j = 0; j < columns; ++j) squares[j] += product[j] * product[j] / probes;
  }
}

void Jacobian::write_dense(Out table) const {
  if (form == Form::dense) {
    std::ranges::copy(values, table.begin());
  } else if (form != Form::products) {
    std::fill_n(table.begin(), rows * columns, 0.0);
    for_each([&](std::size_t i, std::size_t j, double value) { table[j * rows + i] += value; });
  } else {
    std::vector<double> axis(columns);
    for (std::size_t j = 0; j < columns; ++j) {
      axis[j] = 1;
      multiply(axis, false, table.subspan(j * rows, rows));
      axis[j] = 0;
    }
  }
}

}  // namespace talweg::linalg
