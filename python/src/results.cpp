// What every result shows to Python.
#include "results.hpp"

#include <array>

#include "arrays.hpp"
#include "talweg/result.hpp"

namespace talweg::python {

nb::list estimate_tuples(const std::vector<Estimate>& estimates) {
  constexpr std::array roles = {"free", "fixed", "tied", "derived"};
  nb::list tuples;
  for (const Estimate& estimate : estimates) {
    nb::object interval = nb::none();
    if (estimate.interval)
      interval = nb::make_tuple(estimate.interval->lower, estimate.interval->upper);
    tuples.append(nb::make_tuple(estimate.name, estimate.value, estimate.error, interval,
                                 roles.at(static_cast<std::size_t>(estimate.role))));
  }
  return tuples;
}

nb::list warning_tuples(const std::vector<Warning>& warnings) {
  nb::list tuples;
  for (const auto& [code, parameters, message] : warnings)
    tuples.append(nb::make_tuple(code, parameters, message));
  return tuples;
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
      .def_prop_ro("parameters",
                   [](const Result& result) { return estimate_tuples(result.parameters); })
      .def_prop_ro("derived", [](const Result& result) { return estimate_tuples(result.derived); })
      .def_prop_ro("warnings",
                   [](const Result& result) { return warning_tuples(result.warnings); });
}

}  // namespace talweg::python
