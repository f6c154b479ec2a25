// Results as text for people, and as JSON for programs.
#pragma once

#include <string>

#include "talweg/fit.hpp"

namespace talweg {

[[nodiscard]] std::string to_text(const FitResult& result);
[[nodiscard]] std::string to_json(const FitResult& result);

}  // namespace talweg
