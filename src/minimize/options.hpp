// The options of minimize and root: their checks.
#pragma once

#include <optional>
#include <string_view>

#include "talweg/minimize.hpp"

namespace talweg {

void require_positive(std::optional<double> value, std::string_view name);
void require_not_negative(std::optional<double> value, std::string_view name);

void check_options(const MinimizeOptions& options);

}  // namespace talweg
