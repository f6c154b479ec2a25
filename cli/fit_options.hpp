// The options that the fitting commands share.
#pragma once

#include "arguments.hpp"
#include "command.hpp"
#include "talweg/fit.hpp"

namespace talweg::cli {

/// Which columns and rows.
[[nodiscard]] Options data_options();
/// Bounds, fixed and tied parameters, the loss, and how far to go.
[[nodiscard]] Options solving_options();
/// Derived quantities and intervals.
[[nodiscard]] Options error_options();

/// Reads all these groups, and the starts. An option that a command lacks keeps its default.
[[nodiscard]] FitOptions fit_options(const Arguments& arguments);

}  // namespace talweg::cli
