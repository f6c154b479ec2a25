// The options of a fit: their names and their checks.
#include "fit/options.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/options.hpp"
#include "core/text.hpp"
#include "fit/inference/inference.hpp"
#include "fit/search/local.hpp"

namespace talweg {
namespace {

constexpr auto loss_names =
    std::to_array<std::string_view>({"squares", "huber", "soft-l1", "cauchy", "arctan", "tukey",
                                     "welsch", "poisson", "binomial", "events"});
constexpr std::array<std::string_view, 4> interval_names = {"none", "symmetric", "profile",
                                                            "bootstrap"};

void check_method(const FitOptions& options) {
  const std::string& method = options.method;
  if (!uses_minibatches(options)) {
    if (options.step || options.batch_size || options.epochs)
      fail("a step, a batch size and epochs are for the methods sgd, momentum, nesterov and adam");
    return;
  }
  if (method != "sgd" && method != "momentum" && method != "nesterov" && method != "adam")
    fail("a fit has no method '{}'; use lm, sgd, momentum, nesterov, adam, or none", method);
  if (!options.subject_to.empty() || !options.penalty.empty() || !options.share.empty())
    fail("the method {} cannot be used with constraints, penalties or shared parameters", method);
  if (is_robust(options.loss) && !options.loss_scale)
    fail("with the method {}, the loss '{}' needs its scale", method, to_string(options.loss));
}

void check_rules(const FitOptions& options) {
  if (!uses_textbook_rules(options)) return;
  if (options.tolerance) fail("gtol, xtol and ftol replace the tolerance; give one kind of rule");
  if (uses_minibatches(options))
    fail("the method {} stops by its epochs or the tolerance, not by gtol, xtol or ftol",
         options.method);
  if (!options.share.empty() && !(options.subject_to.empty() && options.penalty.empty()))
    fail("gtol, xtol and ftol cannot stop a shared fit that has constraints or penalties");
}

}  // namespace

void check_options(const FitOptions& options) {
  check_ranges(options);
  if (options.global && !options.search) fail("a global search cannot be combined with no search");
  for (const auto& [name, lower, upper] : options.bounds) {
    if (lower == upper && std::isfinite(lower) &&
        std::ranges::count(options.fix, name, &NamedValue::name) == 0)
      fail("both bounds of '{}' are {}; fix it instead", name, lower);
  }
  for (const std::string& hypothesis : options.test) (void)equations_of(hypothesis);
  check_method(options);
  check_rules(options);
}

std::string_view to_string(Loss loss) { return loss_names.at(static_cast<std::size_t>(loss)); }

Loss loss_named(std::string_view name) {
  return static_cast<Loss>(choice_named(name, loss_names, "there is no loss"));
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
