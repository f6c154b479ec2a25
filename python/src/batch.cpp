// Bindings for `talweg.fit_batch` and its result.
#include "talweg/batch.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <type_traits>

#include "batch/fitter.hpp"
#include "cuda/gpu_solver.hpp"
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

// A map in a card's memory, as DLPack's producer.
struct MapOnCard {
  std::shared_ptr<const void> owner;
  int card = 0;
  std::span<const double> numbers;
};

// It is complete, so no stream has to wait for it.
nb::ndarray<double> to_dlpack(nb::handle self, const nb::kwargs& /*stream*/) {
  const auto& map = nb::cast<const MapOnCard&>(self);
  return {const_cast<double*>(map.numbers.data()),
          {map.numbers.size()},
          self,
          {},
          nb::dtype<double>(),
          nb::device::cuda::value,
          map.card};
}

nb::object fetched(const MapOnCard& map) {
  std::vector<double> room;
  (void)cuda::on_host(map.numbers, room);
  return adopt(std::move(room));
}

// Of the first fit that converged, if any did.
std::optional<std::vector<double>> first_values(const BatchResult& result,
                                                const batch::MapsOnCard& kept) {
  const std::size_t fit =
      std::ranges::find(result.status, Status::converged) - result.status.begin();
  if (fit == result.size()) return std::nullopt;
  std::vector<double> values;
  std::vector<double> room;
  for (const ParameterMap& map : result.parameters) {
    if (const auto found = kept.maps.find(map.name); found != kept.maps.end()) {
      values.push_back(cuda::on_host(found->second[0].subspan(fit, 1), room)[0]);
    } else if (map.role != Role::derived) {
      values.push_back(map.values[fit]);
    }
  }
  return values;
}

// Fits, and fits again by callback if the trace of a function proves false. Returns the result, and
// by key the maps that it lacks because they are on a card.
nb::tuple run_batch(Curve& curve, const Shape& shape, std::size_t points, const nb::dict& arrays,
                    const nb::dict& given) {
  Keywords keywords("fit_batch", given);
  FitOptions options;
  BatchOptions batch;
  keywords.finish_fit(options, batch);
  batch::MapsOnCard kept;
  const auto solve = [&] {
    BatchData data = batch_data(curve, points, arrays);
    data.shape = shape;
    kept = {};
    return without_gil(
        [&] { return batch::fit_arrays(curve.model(), data, options, batch, &kept); });
  };
  BatchResult result = solve();
  if (const auto values = first_values(result, kept); values && !curve.confirm(*values))
    result = solve();
  const nb::dict on_card;
  for (const auto& [name, maps] : kept.maps) {
    on_card[nb::make_tuple("values", name)] = MapOnCard{kept.owner, kept.card, maps[0]};
    on_card[nb::make_tuple("stderr", name)] = MapOnCard{kept.owner, kept.card, maps[1]};
  }
  return nb::make_tuple(std::move(result), on_card);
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

// A copy of a result that has the same parameters, with some other maps.
BatchResult with_maps(BatchResult result, const Shape& shape, const nb::dict& maps) {
  for_each_map(result, [&]<class Stored>(nb::handle key, std::vector<Stored>& map) {
    if (!maps.contains(key)) return;
    const Array numbers(maps[key]);
    map.resize(numbers.size());
    std::ranges::transform(numbers.values, map.begin(),
                           [](double v) { return static_cast<Stored>(v); });
  });
  result.shape = shape;
  if (maps.contains(nb::make_tuple("notes", ""))) result.warnings = note_warnings(result.notes);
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
  nb::class_<MapOnCard>(module, "MapOnCard")
      .def("get", fetched)
      .def("__dlpack__", to_dlpack)
      .def("__dlpack_device__",
           [](const MapOnCard& map) { return nb::make_tuple(+nb::device::cuda::value, map.card); });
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
