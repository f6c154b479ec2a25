// What every result shows to Python.
#pragma once

#include "module.hpp"
#include "talweg/result.hpp"

namespace talweg::python {

/// The fields of `talweg.Estimate`, for each.
[[nodiscard]] nb::list estimate_tuples(const std::vector<Estimate>& estimates);

/// The same for `talweg._result.Caveat`.
[[nodiscard]] nb::list warning_tuples(const std::vector<Warning>& warnings);

/// Binds a class, with its `text` and `json`.
template <class Report, class... Bases>
nb::class_<Report, Bases...> bind_report(nb::module_& module, const char* name) {
  return nb::class_<Report, Bases...>(module, name)
      .def_prop_ro("text", [](const Report& report) { return to_text(report); })
      .def_prop_ro("json", [](const Report& report) { return to_json(report); });
}

/// Binds `Result`, which other results name as their base: `nb::class_<FitResult, Result>`.
void bind_result(nb::module_& module);

}  // namespace talweg::python
