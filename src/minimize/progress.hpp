// Watching a solver's iterates.
#pragma once

#include <optional>
#include <string_view>

#include "solve/task/task.hpp"

namespace talweg {

/// Shows each iterate, with its objective times `sign`, to the callback and adds it to the trace.
/// Either may be missing; both must outlive the result.
[[nodiscard]] descent::Progress make_progress(const descent::Progress::Callback& callback,
                                              Trace* trace, double sign);

}  // namespace talweg
