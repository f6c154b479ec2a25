// Numbers in and out of Python: arrays, and tables of named columns.
#include "arrays.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string_view>

namespace talweg::python {

nb::object adopt(std::vector<double> values) {
  auto* held = new std::vector<double>(std::move(values));
  const nb::capsule owner(held,
                          [](void* p) noexcept { delete static_cast<std::vector<double>*>(p); });
  return nb::cast(nb::ndarray<nb::numpy, double>(held->data(), {held->size()}, owner));
}

std::size_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

bool is_ndarray(nb::handle object) {
  static const nb::handle ndarray = imported("numpy", "ndarray");
  return object.type().is(ndarray);
}

// The buffer protocol is several times quicker than DLPack, which counts in a fit of 20 µs.
bool Array::view(nb::handle object) {
  if (!is_ndarray(object)) return false;
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return false;
  }
  const bool usable = std::string_view(buffer.format) == "d" &&
                      reinterpret_cast<std::uintptr_t>(buffer.buf) % alignof(double) == 0;
  if (usable) {
    owner = nb::borrow(object);
    values = {static_cast<const double*>(buffer.buf), buffer.len / sizeof(double)};
    shape.assign(buffer.shape, buffer.shape + buffer.ndim);
  }
  PyBuffer_Release(&buffer);
  return usable;
}

nb::tuple to_tuple(const Shape& shape) {
  nb::list sizes;
  for (const std::size_t size : shape) sizes.append(size);
  return nb::tuple(sizes);
}

Array::Array(nb::handle numbers, const char* what) {
  if (view(numbers)) return;
  const nb::object converted = nb::module_::import_("talweg._data").attr("doubles")(numbers, what);
  if (!view(converted)) nb::raise_type_error("%s cannot be read as numbers", what);
}

NewArray::NewArray(const Shape& shape) {
  static const nb::handle empty = imported("numpy", "empty");
  array = shape.size() == 1 ? empty(shape[0]) : empty(to_tuple(shape));
  const Array view(array);
  values = {const_cast<double*>(view.values.data()), view.size()};
}

nb::object to_numpy(std::span<const double> values) { return to_numpy(values, {values.size()}); }

nb::object to_numpy(std::span<const double> values, const Shape& shape) {
  const NewArray copy(shape);
  std::ranges::copy(values.first(std::min(values.size(), copy.values.size())), copy.values.begin());
  return copy.array;
}

std::vector<Interval> intervals_of(nb::handle pairs) {
  const Array ends(pairs, "the bounds");
  std::vector<Interval> intervals(ends.size() / 2);
  for (std::size_t k = 0; k < intervals.size(); ++k)
    intervals[k] = {ends.values[2 * k], ends.values[2 * k + 1]};
  return intervals;
}

Columns::Columns(nb::handle table) {
  const nb::object whole = nb::module_::import_("talweg._data").attr("as_table")(table);
  for (const nb::handle column : whole.attr("columns")) {
    add(nb::cast<std::string>(column[0]), Array(column[1]), nb::cast<std::string>(column[2]),
        nb::cast<std::vector<std::string>>(column[3]));
  }
  data_.source = held_.emplace_back(Held{nb::cast<std::string>(whole.attr("source"))}).name;
  data_.unread_rows = nb::cast<std::size_t>(whole.attr("unread_rows"));
  if (const nb::object kept = whole.attr("_spellings"); !kept.is_none())
    spellings_ = nb::cast<const FileSpellings&>(kept).file;
  data_.spellings = spellings_.get();
}

void Columns::add(std::string name, Array numbers, std::string unit,
                  std::vector<std::string> levels) {
  const Held& held = held_.emplace_back(
      Held{std::move(name), std::move(numbers), std::move(unit), std::move(levels)});
  data_.columns.push_back({held.name, held.numbers.values, held.unit, held.levels});
}

void Columns::keep(nb::list& large) {
  for (std::size_t k = 0; k < data_.columns.size(); ++k) {
    Held& held = held_[k];
    if (held.numbers.size() > most_copied) {
      large.append(held.numbers.owner);
    } else {
      data_.columns[k].values = held.copy = held.numbers.copy();
    }
  }
}

nb::object to_python(Table table) {
  const nb::module_ data = nb::module_::import_("talweg._data");
  const std::size_t unread_rows = Data(table).unread_rows;
  nb::list columns;
  for (Column& column : table.columns) {
    columns.append(data.attr("Column")(column.name, adopt(std::move(column.values)), column.unit,
                                       column.levels));
  }
  return data.attr("Table")(columns, table.source, table.format, unread_rows);
}

}  // namespace talweg::python
