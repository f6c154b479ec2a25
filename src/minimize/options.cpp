// The options of minimize and root: their checks.
#include "minimize/options.hpp"

#include "core/fail.hpp"
#include "core/options.hpp"

namespace talweg {

void require_positive(std::optional<double> value, std::string_view name) {
  if (value && !(*value > 0 && *value < infinity))
    fail("{} must be positive, but is {}", name, *value);
}

void require_not_negative(std::optional<double> value, std::string_view name) {
  if (value && !(*value >= 0)) fail("{} must not be negative, but is {}", name, *value);
}

void check_options(const MinimizeOptions& options) { check_ranges(options); }

}  // namespace talweg
