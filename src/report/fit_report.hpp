// A fit's JSON, for reports that contain one.
#pragma once

#include <array>
#include <utility>

#include "report/json.hpp"
#include "talweg/fit.hpp"

namespace talweg::report {

[[nodiscard]] Json fit_json(const FitResult& result);

/// What `talweg predict --json` prints for a fit.
[[nodiscard]] std::string bands_json(const Bands& bands, double level);

/// The numbers that every fit's JSON has, under their keys.
inline constexpr auto fit_statistics = std::to_array<std::pair<const char*, double FitResult::*>>({
    {"reduced_chi_square", &FitResult::reduced_chi_square},
    {"r_squared", &FitResult::r_squared},
    {"aic", &FitResult::aic},
    {"bic", &FitResult::bic},
    {"scatter", &FitResult::scatter},
});

}  // namespace talweg::report
