// The saved formats, beyond what talweg/report.hpp offers.
#pragma once

#include <string>
#include <string_view>

#include "report/json.hpp"
#include "talweg/report.hpp"

namespace talweg::report {

[[nodiscard]] Json fit_json(const FitResult& result);

/// Tests, comparisons and the fitted range, into a result's JSON and back.
void add_inference(const FitResult& result, Json& json);
void read_inference(const Json& json, FitResult& result);

/// What `talweg predict --json` prints for a fit.
[[nodiscard]] std::string bands_json(const Bands& bands, double level);
/// The same with `--inverse`.
[[nodiscard]] std::string inverse_json(const InversePredictions& found, double level);

/// The whole of a file, or of standard input for "-".
[[nodiscard]] std::string read_saved(const std::string& path);

/// "train", "peaks", or nothing for a fit. `source` names it in a refusal.
[[nodiscard]] std::string saved_kind(std::string_view json, std::string_view source);

[[nodiscard]] FitResult saved_fit(std::string_view json, std::string_view source);
[[nodiscard]] PeaksResult saved_peaks(std::string_view json, std::string_view source);
[[nodiscard]] TrainResult saved_training(std::string_view json, std::string_view source);

}  // namespace talweg::report
