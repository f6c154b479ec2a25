// The JSON of minimize, for those who add to it. The functions that users call are declared beside
// their results.
#pragma once

#include "report/json.hpp"
#include "talweg/minimize.hpp"

namespace talweg::report {

[[nodiscard]] Json minimize_json(const MinimizeResult& result);

/// The names of the solver's variables, in the order of `x`, the gradient and the trace.
[[nodiscard]] std::vector<std::string> variable_names(const Result& result, std::size_t count);

}  // namespace talweg::report
