// The stages of a fit that only unbinned events need.
#include "fit/unbinned.hpp"

#include <utility>

#include "fit/search/counts.hpp"
#include "problem/curve/events.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/dense_model.hpp"

namespace talweg {
namespace {

void lower_objective(double offset, FitResult& result) {
  for (double* value : {&result.objective, &result.aic, &result.bic}) *value -= offset;
  for (Profile& profile : result.profiles) {
    profile.threshold -= offset;
    for (double& objective : profile.objective) objective -= offset;
  }
}

}  // namespace

void determine_by_hessian(const JointProblem& joint, squares::Solution& solution) {
  if (!joint.blocks[0].is_unbinned() || !squares::is_sound(solution) || is_at_edge(joint, solution))
    return;
  std::vector<std::unique_ptr<squares::Residuals>> residuals;
  for (const FitProblem& block : joint.blocks) residuals.push_back(make_error_residuals(block));
  squares::Determination found =
      joint.is_single() ? squares::determine_at(*residuals[0], solution.point)
                        : squares::determine_at(
                              Posed(joint, std::move(residuals)).problem.evaluator, solution.point);
  if (found.rank == solution.determination.rank) solution.determination = std::move(found);
}

void state_likelihood_of_events(std::span<const FitProblem> blocks, FitResult& whole) {
  for (std::size_t k = 0; k < blocks.size() && blocks[k].is_unbinned(); ++k) {
    const double offset = blocks[k].noise_data.events->cost_offset();
    lower_objective(offset, whole);
    if (!whole.groups.empty()) lower_objective(offset, whole.groups[k]);
  }
}

}  // namespace talweg
