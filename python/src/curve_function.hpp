// A Python function f(x, *parameters) that is a model, and how it is called.
#pragma once

#include <optional>
#include <span>

#include "arrays.hpp"

namespace talweg::python {

/// function(x, *parameters), each parameter being NumPy's float as it is under SciPy.
nb::object call_with(nb::handle function, nb::handle x, std::span<const double> parameters);

struct CurveFunction {
  nb::object function;
  nb::object jacobian;
  nb::object x;
  std::size_t rows;
  /// Set if x is an array with a value for each row.
  std::optional<Array> flat_x;

  /// If set, a function of row numbers that stands in for one whose rows depend on one another.
  nb::object by_row;
  Shape response_shape;
  /// Whether a call with other rows than the data's was made, and whether any returned.
  bool asked_other_rows = false;
  bool gave_other_rows = false;

  /// Whether the function can be asked for other rows than the data's.
  [[nodiscard]] bool takes_any_rows() const {
    return flat_x && flat_x->shape.size() == 1 && !by_row.is_valid();
  }

  /// Values are paired with the response's in C order, which for a transposed table is nonsense.
  void require_shape(const Array& values) const;

  /// `column` holds values of x if it `takes_any_rows`, and otherwise the numbers of rows.
  void call(bool differentiate, std::span<const double> column, std::span<const double> parameters,
            std::span<double> out);
};

}  // namespace talweg::python
