// The entry points for fitting, and the names of its choices.
#include "talweg/fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "fit/groups.hpp"
#include "fit/options.hpp"
#include "fit/single.hpp"

namespace talweg {
FitResult fit(const Model& model, const Data& data, const FitOptions& options) {
  check_options(options);
  if (!options.by.empty()) return fit_groups(model, {&data, 1}, options);
  if (!options.share.empty())
    fail("parameters can be shared only between groups or several data sets");
  return fit_single(model, data, options);
}

FitResult fit_together(const Model& model, std::span<const Data> sets, const FitOptions& options) {
  check_options(options);
  return fit_groups(model, sets, options);
}

FitResult fit(const Model& model, std::span<const double> x, std::span<const double> y,
              const FitOptions& options) {
  return fit(model, Data{{"x", x}, {"y", y}}, options);
}

}  // namespace talweg
