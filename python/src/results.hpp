// What every result shows to Python.
#pragma once

#include "module.hpp"

namespace talweg::python {

/// Binds `Result`, which other results name as their base: `nb::class_<FitResult, Result>`.
void bind_result(nb::module_& module);

}  // namespace talweg::python
