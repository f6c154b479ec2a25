// Results as text for people, and as JSON for programs.
#pragma once

#include <string>
#include <string_view>

#include "talweg/fit.hpp"

namespace talweg {

struct PeaksResult;
struct TrainResult;

[[nodiscard]] std::string to_text(const FitResult& result);
[[nodiscard]] std::string to_json(const FitResult& result);

/// Reads back what `to_json` wrote, ready to predict. Throws InputError if it is not that.
/// Written again, it has every key that it had, known to this version or not.
[[nodiscard]] FitResult fit_from_json(std::string_view json);
[[nodiscard]] PeaksResult peaks_from_json(std::string_view json);
[[nodiscard]] TrainResult trained_from_json(std::string_view json);

/// The same, to and from a file.
void save(const FitResult& result, const std::string& path);
void save(const PeaksResult& result, const std::string& path);
void save(const TrainResult& result, const std::string& path);
[[nodiscard]] FitResult load_fit(const std::string& path);
[[nodiscard]] PeaksResult load_peaks(const std::string& path);
[[nodiscard]] TrainResult load_trained(const std::string& path);

}  // namespace talweg
