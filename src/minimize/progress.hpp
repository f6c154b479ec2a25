// What minimize and root share in running a solver: checks on its options, and watching its
// iterates.
#pragma once

#include <optional>
#include <string_view>

#include "solve/task/task.hpp"

namespace talweg {

void require_positive(std::optional<double> value, std::string_view name);
void require_not_negative(std::optional<double> value, std::string_view name);

/// Shows each iterate, with its objective times `sign`, to the callback and adds it to the trace.
/// Either may be missing; both must outlive the result.
[[nodiscard]] descent::Progress make_progress(const descent::Progress::Callback& callback,
                                              Trace* trace, double sign);

}  // namespace talweg
