// A Python function f(x, *parameters) that is a model, and how it is called.
#include "curve_function.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"

namespace talweg::python {

nb::object call_with(nb::handle function, nb::handle x, std::span<const double> parameters) {
  const nb::object array = to_numpy(parameters);
  const auto count = static_cast<Py_ssize_t>(parameters.size());
  const auto arguments = nb::steal(PyTuple_New(count + 1));
  if (!arguments.is_valid()) throw nb::python_error();
  PyTuple_SET_ITEM(arguments.ptr(), 0, x.inc_ref().ptr());
  for (Py_ssize_t k = 0; k < count; ++k)
    PyTuple_SET_ITEM(arguments.ptr(), k + 1, nb::object(array[k]).release().ptr());
  auto result = nb::steal(PyObject_Call(function.ptr(), arguments.ptr(), nullptr));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

void CurveFunction::require_shape(const Array& values) const {
  if (values.shape.size() < 2 || values.size() != rows) return;
  std::array shapes = {values.shape, response_shape};
  for (Shape& shape : shapes) std::erase(shape, 1);
  if (shapes[0].size() > 1 && shapes[1].size() > 1 && shapes[0] != shapes[1]) {
    fail("the model's value has the shape ({}), but y has ({})", fmt::join(values.shape, ", "),
         fmt::join(response_shape, ", "));
  }
}

void CurveFunction::call(bool differentiate, std::span<const double> column,
                         std::span<const double> parameters, std::span<double> out) {
  const nb::handle code = differentiate ? jacobian : by_row.is_valid() ? by_row : function;
  const bool own_rows =
      by_row.is_valid() ||
      (takes_any_rows() && (column.data() != flat_x->values.data() || column.size() != rows));
  asked_other_rows = asked_other_rows || own_rows;
  const Array result(call_with(code, own_rows ? to_numpy(column) : x, parameters),
                     "the model's value");
  const std::size_t width = differentiate ? parameters.size() : 1;
  const std::size_t count = own_rows ? column.size() : rows;
  if (!differentiate) require_shape(result);
  if (result.size() == 1 && width == 1) {
    std::ranges::fill(out, result.values[0]);
  } else if (result.size() != count * width) {
    fail("the {} gives {} values, where {} are needed", differentiate ? "Jacobian" : "model",
         result.size(), count * width);
  } else if (own_rows || takes_any_rows()) {
    std::ranges::copy(result.values, out.begin());
  } else {
    for (std::size_t k = 0; k < column.size(); ++k) {
      if (!(column[k] >= 0 && column[k] < static_cast<double>(rows)))
        fail("this model has values only at the data's own rows");
      std::copy_n(&result.values[static_cast<std::size_t>(column[k]) * width], width,
                  &out[k * width]);
    }
  }
  gave_other_rows = gave_other_rows || own_rows;
}

}  // namespace talweg::python
