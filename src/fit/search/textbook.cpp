// Fits that stop by the textbook rules. A single fit is a joint one with only one part.
#include "fit/search/textbook.hpp"

#include "fit/search/local.hpp"
#include "fit/search/robust.hpp"
#include "fit/search/shared_problem.hpp"

namespace talweg {

blocks::JointSolution descend_by_rules(std::span<const FitProblem> parts,
                                       std::span<const char> shared, std::span<const double> start,
                                       const FitOptions& options, int threads) {
  const PosedJointly posed(parts, shared, threads);
  return blocks::solve_jointly(posed.problem(), start,
                               {.max_iterations = options.max_iterations.value_or(1000)},
                               {options.gtol, options.xtol, options.ftol});
}

Found find_by_rules(FitProblem& problem, const FitOptions& options) {
  std::vector<double> start(problem.start().begin(), problem.start().end());
  const bool started = has_whole_start(problem) && !options.global;
  Found found;
  if (!started || (is_robust(options.loss) && !options.loss_scale))
    found = find_fit(problem, options);
  if (!started) start = found.solution.point;
  blocks::JointSolution joint =
      descend_by_rules({&problem, 1}, std::vector<char>(start.size()), start, options, 1);
  if (!started) count_effort(found.solution, joint.parts[0]);
  return {std::move(joint.parts[0]), !started && found.restarted, std::move(joint.message)};
}

}  // namespace talweg
