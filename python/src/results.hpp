// What every result shows to Python.
#pragma once

#include "module.hpp"
#include "talweg/result.hpp"

namespace talweg::python {

/// The fields of `talweg.Estimate`, for each.
[[nodiscard]] nb::list estimate_tuples(const std::vector<Estimate>& estimates);

/// Binds `Result`, which other results name as their base: `nb::class_<FitResult, Result>`.
void bind_result(nb::module_& module);

}  // namespace talweg::python
