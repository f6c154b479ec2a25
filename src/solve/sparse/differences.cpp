// Giving a system of residuals a Jacobian by differences.
#include "solve/sparse/differences.hpp"

namespace talweg::sparse {

void add_differences(System& system, const Options& bounds, DifferenceOptions options) {
  using differences::Scheme;
  options.by_effect = true;
  differences::Differencer differencer(descent::Box(bounds.lower, bounds.upper), options);
  system.calls_in_jacobian =
      differencer.group_count(bounds.lower.size()) * (options.central ? 2 : 1);
  system.jacobian = [differencer = std::move(differencer), code = system.residuals,
                     precision = std::max(system.coarseness, epsilon), central = options.central,
                     relative = std::move(options.relative_steps)](In x, In residuals, Care care,
                                                                   Jacobian& jacobian) mutable {
    const differences::Options& pattern = differencer.options();
    jacobian.reset(pattern.row.empty() ? Jacobian::Form::dense : Jacobian::Form::entries,
                   residuals.size(), x.size(), pattern.row, pattern.column);
    Vector steps = relative;
    for (std::size_t j = 0; j < steps.size(); ++j)
      steps[j] *= x[j] != 0 ? std::abs(x[j]) : differencer.typical_size(j);
    differencer.jacobian(code, x, residuals,
                         {.scheme = care.central || central ? Scheme::central : Scheme::forward,
                          .precision = precision,
                          .steps = steps,
                          .deviation = care.deviation},
                         jacobian.values);
  };
}

}  // namespace talweg::sparse
