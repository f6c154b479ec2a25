// Bindings for `talweg.fit_batch` and its result.
#include "talweg/batch.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>

#include "curve.hpp"
#include "keywords.hpp"
#include "results.hpp"
#include "talweg/pictures.hpp"

namespace talweg::python {
namespace {

template <class Stored>
bool view_as(nb::handle array, Numbers& numbers) {
  nb::ndarray<const Stored, nb::ndim<1>, nb::c_contig, nb::device::cpu> typed;
  if (!nb::try_cast(array, typed, false)) return false;
  numbers = std::span(typed.data(), typed.size());
  return true;
}

// The caller keeps the array alive.
Numbers numbers_in(nb::handle array) {
  Numbers numbers;
  if (view_as<double>(array, numbers) || view_as<float>(array, numbers) ||
      view_as<std::int16_t>(array, numbers) || view_as<std::uint16_t>(array, numbers) ||
      view_as<std::uint8_t>(array, numbers)) {
    return numbers;
  }
  throw nb::type_error("a batch needs flat arrays of floats or of 16-bit integers");
}

// Each array's key is its kind and its name. A column takes the place of the curve's own.
BatchData batch_data(const Curve& curve, std::size_t points, const nb::dict& arrays) {
  BatchData data = {.points = points};
  for (const ColumnView& column : curve.data().columns)
    data.columns.push_back({std::string(column.name), column.values});
  for (const auto [key, array] : arrays) {
    const auto kind = nb::cast<std::string>(key[0]);
    const NamedNumbers named = {nb::cast<std::string>(key[1]), numbers_in(array)};
    for (NamedNumbers& column : data.columns) {
      if (kind == "column" && column.name == named.name) column = named;
    }
    if (kind == "response") data.response = named.values;
    if (kind == "sigma") data.sigma = named.values;
    if (kind == "weights") data.weights = named.values;
    if (kind == "mask") data.mask = named.values;
    if (kind == "skip") data.skip = named.values;
    if (kind == "start") data.starts.push_back(named);
    if (kind == "fix") data.fix.push_back(named);
  }
  return data;
}

// Fits, and fits again by callback if the trace of a function proves false.
BatchResult run_batch(Curve& curve, const Shape& shape, std::size_t points, const nb::dict& arrays,
                      const nb::dict& given) {
  Keywords keywords("fit_batch", given);
  FitOptions options;
  BatchOptions batch;
  keywords.finish_fit(options, batch);
  const auto solve = [&] {
    BatchData data = batch_data(curve, points, arrays);
    data.shape = shape;
    return without_gil([&] { return fit_batch(curve.model(), data, options, batch); });
  };
  BatchResult result = solve();
  const auto first = std::ranges::find(result.status, Status::converged);
  if (first == result.status.end()) return result;
  std::vector<double> values;
  for (const ParameterMap& map : result.parameters) {
    if (map.role != Role::derived) values.push_back(map.values[first - result.status.begin()]);
  }
  return curve.confirm(values) ? std::move(result) : solve();
}

template <class Stored>
nb::object view_of(const Stored* numbers, nb::handle result) {
  const std::size_t count = nb::cast<const BatchResult&>(result).size();
  return nb::cast(nb::ndarray<nb::numpy, Stored>(const_cast<Stored*>(numbers), {count}, result));
}

// Flat views, by kind and name.
nb::dict maps_of(nb::handle self) {
  const auto& result = nb::cast<const BatchResult&>(self);
  nb::dict maps;
  for (const ParameterMap& map : result.parameters) {
    maps[nb::make_tuple("values", map.name)] = view_of(map.values.data(), self);
    maps[nb::make_tuple("stderr", map.name)] = view_of(map.errors.data(), self);
  }
  const auto add = [&](const char* kind, const auto* numbers) {
    maps[nb::make_tuple(kind, "")] = view_of(numbers, self);
  };
  add("objective", result.objective.data());
  add("points", result.points.data());
  add("iterations", result.iterations.data());
  add("status", reinterpret_cast<const int*>(result.status.data()));
  add("notes", result.notes.data());
  return maps;
}

// The reverse, into a copy of a result that has the same parameters.
BatchResult with_maps(BatchResult result, const Shape& shape, const nb::dict& maps) {
  const auto fill = [&]<class Stored>(const char* kind, const std::string& name,
                                      std::vector<Stored>& into) {
    const Array numbers(maps[nb::make_tuple(kind, name)]);
    into.resize(numbers.size());
    std::ranges::transform(numbers.values, into.begin(),
                           [](double v) { return static_cast<Stored>(v); });
  };
  for (ParameterMap& map : result.parameters) {
    fill("values", map.name, map.values);
    fill("stderr", map.name, map.errors);
  }
  fill("objective", "", result.objective);
  fill("points", "", result.points);
  fill("iterations", "", result.iterations);
  fill("status", "", result.status);
  fill("notes", "", result.notes);
  result.shape = shape;
  result.warnings = note_warnings(result.notes);
  return result;
}

const Bindings batch_bindings([](nb::module_& module) {
  bind_report<BatchResult>(module, "BatchResult")
      .def_ro("model", &BatchResult::model)
      .def_ro("fitted_singly", &BatchResult::fitted_singly)
      .def_prop_ro("warnings",
                   [](const BatchResult& result) { return warning_tuples(result.warnings); })
      .def("maps", maps_of)
      .def("with_maps", with_maps);
  module.def("fit_batch", run_batch);
  module.def("note_names", note_names);
  module.def("status_names", [] {
    nb::list names;
    for (int code = 0; code <= static_cast<int>(Status::interrupted); ++code)
      names.append(to_string(static_cast<Status>(code)));
    return names;
  });
  module.attr("masked_note") = FitNote::masked;
  module.def(
      "album", [](const BatchResult& result) { return album(result); }, nb::keep_alive<0, 1>());
  module.def("traced_columns", [](const Curve& curve) {
    nb::list names;
    for (const ColumnView& column : curve.data().columns) names.append(column.name);
    return nb::make_tuple(curve.model().formula(), names);
  });
  module.def("use_callback", &Curve::use_callback);
});

}  // namespace
}  // namespace talweg::python
