// The minimum that a run was heading for, to measure its error against.
#pragma once

#include "talweg/minimize.hpp"

namespace talweg {

/// Carries on from where a run ended, with Talweg's own method and stopping rule.
[[nodiscard]] MinimizeResult refined(const Function& objective, const MinimizeOptions& options,
                                     const MinimizeResult& run);

}  // namespace talweg
