// The command that repeats a spectrum's fit.
#pragma once

#include <string>

#include "talweg/peaks.hpp"

namespace talweg::report {

/// `talweg fit` with the formula, the answer as its start, and the options, quoted for a shell.
[[nodiscard]] std::string refit_command(const PeaksResult& result);

}  // namespace talweg::report
