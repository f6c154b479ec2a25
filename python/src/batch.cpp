// Bindings for `talweg.fit_batch` and its result.
#include "talweg/batch.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <type_traits>

#include "curve.hpp"
#include "keywords.hpp"
#include "results.hpp"

namespace talweg::python {
namespace {

// A flat array on the host or on a card, which it keeps alive.
struct FlatArray {
  nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig> array;
  Numbers numbers;
};

// From an array, or a capsule of DLPack. None unless the library can read it as it lies.
nb::object flat_array(nb::handle given) {
  FlatArray flat;
  if (!nb::try_cast(given, flat.array, false)) return nb::none();
  const auto view_as = [&]<class Stored>(Stored) {
    if (flat.array.dtype() != nb::dtype<Stored>()) return false;
    flat.numbers = std::span(static_cast<const Stored*>(flat.array.data()), flat.array.size());
    return true;
  };
  const bool is_read = view_as(0.0) || view_as(0.0F) || view_as(std::int16_t{}) ||
                       view_as(std::uint16_t{}) || view_as(std::uint8_t{});
  return is_read ? nb::cast(flat) : nb::none();
}

// Each array's key is its kind and its name. A column takes the place of the curve's own.
BatchData batch_data(const Curve& curve, std::size_t points, const nb::dict& arrays) {
  BatchData data = {.points = points};
  for (const ColumnView& column : curve.data().columns)
    data.columns.push_back({std::string(column.name), column.values});
  for (const auto [key, array] : arrays) {
    const auto kind = nb::cast<std::string>(key[0]);
    const NamedNumbers named = {nb::cast<std::string>(key[1]), nb::cast<FlatArray&>(array).numbers};
    for (NamedNumbers& column : data.columns) {
      if (kind == "column" && column.name == named.name) column = named;
    }
    if (kind == "response") data.response = named.values;
    if (kind == "sigma") data.sigma = named.values;
    if (kind == "weights" || kind == "trials") data.weights = named.values;
    if (kind == "sigma_x") data.columns.push_back({kind, named.values});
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

// Calls `visit` with each map's key, which is its kind and its name, and its numbers.
template <class Visit>
void for_each_map(BatchResult& result, const Visit& visit) {
  for (ParameterMap& map : result.parameters) {
    visit(nb::make_tuple("values", map.name), map.values);
    visit(nb::make_tuple("stderr", map.name), map.errors);
  }
  visit(nb::make_tuple("objective", ""), result.objective);
  visit(nb::make_tuple("points", ""), result.points);
  visit(nb::make_tuple("iterations", ""), result.iterations);
  visit(nb::make_tuple("status", ""), result.status);
  visit(nb::make_tuple("notes", ""), result.notes);
}

// Flat views, by key.
nb::dict maps_of(nb::handle self) {
  nb::dict maps;
  for_each_map(nb::cast<BatchResult&>(self),
               [&]<class Stored>(nb::handle key, std::vector<Stored>& map) {
                 using Number = std::conditional_t<std::is_enum_v<Stored>, int, Stored>;
                 maps[key] = nb::ndarray<nb::numpy, Number>(reinterpret_cast<Number*>(map.data()),
                                                            {map.size()}, self);
               });
  return maps;
}

BatchResult with_keys(BatchResult result, const std::vector<std::string>& names,
                      const std::vector<std::vector<double>>& values) {
  for (std::size_t k = 0; k < names.size(); ++k)
    result.keys.push_back({.name = names[k], .values = values.at(k)});
  return result;
}

// A copy of a result that has the same parameters, with other maps.
BatchResult with_maps(BatchResult result, const Shape& shape, const nb::dict& maps) {
  for_each_map(result, [&]<class Stored>(nb::handle key, std::vector<Stored>& map) {
    const Array numbers(maps[key]);
    map.resize(numbers.size());
    std::ranges::transform(numbers.values, map.begin(),
                           [](double v) { return static_cast<Stored>(v); });
  });
  result.shape = shape;
  result.warnings = note_warnings(result.notes);
  return result;
}

const Bindings batch_bindings([](nb::module_& module) {
  bind_report<BatchResult>(module, "BatchResult")
      .def_ro("model", &BatchResult::model)
      .def_ro("fitted_singly", &BatchResult::fitted_singly)
      .def_prop_ro("warnings", getter(&BatchResult::warnings))
      .def("with_keys", with_keys)
      .def("maps", maps_of)
      .def("write_maps",
           [](const BatchResult& result, const std::string& path) { write_maps(path, result); })
      .def("with_maps", with_maps);
  const nb::class_<FlatArray> opaque(module, "FlatArray");
  module.def("flat_array", flat_array);
  module.def("fit_batch", run_batch);
  module.def("note_names", note_names);
  module.def("status_names", [] {
    nb::list names;
    for (int code = 0; code <= static_cast<int>(Status::interrupted); ++code)
      names.append(to_string(static_cast<Status>(code)));
    return names;
  });
  module.attr("masked_note") = FitNote::masked;
});

}  // namespace
}  // namespace talweg::python
