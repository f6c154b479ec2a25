// The options of a fit: their names and their checks.
#pragma once

#include "talweg/fit.hpp"

namespace talweg {

/// Refuses options that make no sense, alone or together.
void check_options(const FitOptions& options);

}  // namespace talweg
