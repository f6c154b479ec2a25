// The names in a minimizer's report.
#pragma once

#include "talweg/minimize.hpp"

namespace talweg::report {

/// The names of the solver's variables, in the order of `x`, the gradient and the trace.
[[nodiscard]] std::vector<std::string> variable_names(const Result& result, std::size_t count);

}  // namespace talweg::report
