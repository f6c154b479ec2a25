// Results as text for people, and as JSON for programs.
#pragma once

#include <string>
#include <string_view>

#include "talweg/fit.hpp"

namespace talweg {

[[nodiscard]] std::string to_text(const FitResult& result);
[[nodiscard]] std::string to_json(const FitResult& result);

/// Reads back what `to_json` wrote, ready to predict. Throws InputError if it is not that.
[[nodiscard]] FitResult fit_from_json(std::string_view json);

/// The same, to and from a file.
void save(const FitResult& result, const std::string& path);
[[nodiscard]] FitResult load_fit(const std::string& path);

}  // namespace talweg
