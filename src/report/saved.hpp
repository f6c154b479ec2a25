// The saved format of a fit, beyond what talweg/report.hpp offers.
#pragma once

#include <string>
#include <string_view>

#include "report/json.hpp"
#include "talweg/fit.hpp"

namespace talweg::report {

[[nodiscard]] Json fit_json(const FitResult& result);

/// What `talweg predict --json` prints for a fit.
[[nodiscard]] std::string bands_json(const Bands& bands, double level);

/// The whole of a file, or of standard input for "-".
[[nodiscard]] std::string read_saved(const std::string& path);

/// Its "kind", which a fit does not have. `source` names it in a refusal.
[[nodiscard]] std::string saved_kind(std::string_view json, std::string_view source);

[[nodiscard]] FitResult saved_fit(std::string_view json, std::string_view source);

}  // namespace talweg::report
