// The entry points for fitting, and the names of its choices.
#include "talweg/fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "fit/groups.hpp"
#include "fit/single.hpp"

namespace talweg {
namespace {

constexpr std::array<std::string_view, 8> loss_names = {"squares", "huber", "soft-l1", "cauchy",
                                                        "arctan",  "tukey", "welsch",  "poisson"};
constexpr std::array<std::string_view, 4> interval_names = {"none", "symmetric", "profile",
                                                            "bootstrap"};

}  // namespace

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

std::string_view to_string(Loss loss) { return loss_names.at(static_cast<std::size_t>(loss)); }

Loss loss_named(std::string_view name) {
  std::string plain = lower_case(name);
  std::ranges::replace(plain, '_', '-');
  const auto* found = std::ranges::find(loss_names, plain);
  if (found != loss_names.end()) return static_cast<Loss>(found - loss_names.begin());
  const std::vector<std::string> names(loss_names.begin(), loss_names.end());
  fail("there is no loss '{}'; the losses are {}{}", name, list_in_words(names),
       suggestion(name, names));
}

std::string_view to_string(Intervals intervals) {
  return interval_names.at(static_cast<std::size_t>(intervals));
}

Intervals intervals_named(std::string_view name) {
  const auto* found = std::ranges::find(interval_names, lower_case(name));
  if (found == interval_names.end())
    fail("there are no '{}' intervals; choose profile, bootstrap or symmetric", name);
  return static_cast<Intervals>(found - interval_names.begin());
}

}  // namespace talweg
