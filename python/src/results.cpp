// What results show to Python: their fields as plain values.
#include "results.hpp"

#include <array>

namespace talweg::python {

nb::object exposed(const Trace& trace) {
  if (trace.size() == 0) return nb::none();
  return nb::make_tuple(to_numpy(trace.points, {trace.size(), trace.variables}),
                        to_numpy(trace.objective), to_numpy(trace.gradient_norm));
}

nb::list exposed(const std::vector<Estimate>& estimates) {
  return list_of(estimates, [](const Estimate& estimate) {
    constexpr std::array roles = {"free", "fixed", "tied", "derived"};
    nb::object interval = nb::none();
    if (estimate.interval)
      interval = nb::make_tuple(estimate.interval->lower, estimate.interval->upper);
    return nb::make_tuple(estimate.name, estimate.value, estimate.error, interval,
                          roles.at(static_cast<std::size_t>(estimate.role)));
  });
}

nb::list exposed(const std::vector<Warning>& warnings) {
  return tuples_of(warnings, &Warning::code, &Warning::parameters, &Warning::message);
}

nb::list exposed(const std::vector<Profile>& profiles) {
  return tuples_of(profiles, &Profile::name, &Profile::values, &Profile::objective,
                   &Profile::threshold);
}

nb::list exposed(const std::vector<LocalMinimum>& minima) {
  return tuples_of(minima, &LocalMinimum::x, &LocalMinimum::objective, &LocalMinimum::hits);
}

nb::object exposed(const Surface& surface) {
  if (surface.values.empty()) return nb::none();
  Shape shape;
  for (const std::vector<double>& axis : surface.axes) shape.push_back(axis.size());
  return nb::make_tuple(list_of(surface.axes, [](const auto& axis) { return to_numpy(axis); }),
                        to_numpy(surface.values, shape));
}

void bind_result(nb::module_& module) {
  nb::class_<Result>(module, "Result")
      .def_prop_ro("status", [](const Result& result) { return to_string(result.status); })
      .def_ro("message", &Result::message)
      .def_ro("method", &Result::method)
      .def_ro("objective", &Result::objective)
      .def_ro("iterations", &Result::iterations)
      .def_ro("evaluations", &Result::evaluations)
      .def_prop_ro("x", [](const Result& result) { return to_numpy(result.values()); })
      .def_prop_ro("parameters", getter(&Result::parameters))
      .def_prop_ro("derived", getter(&Result::derived))
      .def_prop_ro("warnings", getter(&Result::warnings));
}

}  // namespace talweg::python
