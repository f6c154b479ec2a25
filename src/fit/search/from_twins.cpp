// The minimum of one block under noise for which starts are found by plain least squares.
#include "fit/search/from_twins.hpp"

#include "fit/search/counts.hpp"
#include "fit/search/plain_twin.hpp"

namespace talweg {
namespace {

// The histogram of many events leads nearly to their minimum, for a small part of the work.
std::vector<double> rehearsed(const FitProblem& problem, std::vector<double> start,
                              const FitOptions& options) {
  constexpr std::size_t many_events = 5000;
  if (!problem.is_unbinned() || problem.row_count() < many_events || options.max_iterations)
    return start;
  FitProblem binned = view_of(problem);
  binned.noise_data.events.reset();
  squares::Solution found = squares::descend(Posed(binned).problem, start, {.tolerance = 1e-3});
  return found.status == Status::converged ? std::move(found.point) : std::move(start);
}

std::vector<FitProblem> twins_of(const FitProblem& problem) {
  std::vector<FitProblem> twins;
  twins.push_back(plain_twin(problem));
  // Equal weights see a weak peak best; those of the counts see a faint tail.
  if (problem.noise().is_counting()) twins.push_back(weighted_by_counts(problem));
  return twins;
}

}  // namespace

Found fit_from_twins(const FitProblem& problem, const FitOptions& options) {
  Found found;
  const bool started = has_whole_start(problem);
  if (started) {
    const std::vector<double> given(problem.start().begin(), problem.start().end());
    const std::vector<double> start = rehearsed(problem, given, options);
    found.solution = solve_within_domain(problem, start, options);
    if (found.solution.status == Status::not_finite && start != given)
      found.solution = solve_within_domain(problem, given, options);
    if (follows_start_only(options) || (squares::is_sound(found.solution) && !options.global))
      return found;
  }
  for (const FitProblem& twin : twins_of(problem)) {
    const Found plain = find_plain_minimum(twin, options);
    std::vector<double> start = plain.solution.point;
    if (problem.noise().is_counting())
      start = lifted_start(problem, twin, rehearsed(problem, std::move(start), options));
    squares::Solution solution = solve_within_domain(problem, start, options);
    count_effort(plain.solution, solution);
    if (squares::keep_better(found.solution, std::move(solution)))
      found.restarted = started || plain.restarted;
  }
  return found;
}

}  // namespace talweg
