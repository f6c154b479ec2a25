// The options of minimize and root: their checks.
#include "minimize/options.hpp"

#include "core/fail.hpp"

namespace talweg {

void require_positive(std::optional<double> value, std::string_view name) {
  if (value && !(*value > 0 && *value < infinity))
    fail("{} must be positive, but is {}", name, *value);
}

void require_not_negative(std::optional<double> value, std::string_view name) {
  if (value && !(*value >= 0)) fail("{} must not be negative, but is {}", name, *value);
}

void check_options(const MinimizeOptions& options) {
  require_positive(options.step, "the step");
  require_not_negative(options.tolerance, "the tolerance");
  require_not_negative(options.gtol, "gtol");
  require_not_negative(options.xtol, "xtol");
  require_not_negative(options.ftol, "ftol");
  if (options.tolerance >= 1) fail("the tolerance is relative, so it must be below 1");
  if (!(options.momentum >= 0 && options.momentum < 1)) {
    fail("the momentum must be at least 0 and below 1, but is {}", options.momentum);
  }
  if (options.batch_size == 0U) fail("the batch size must be at least 1");
}

}  // namespace talweg
