// The minimum of one block under noise for which starts are found by plain least squares.
#include "fit/search/from_twins.hpp"

#include "fit/search/counts.hpp"
#include "fit/search/plain_twin.hpp"
#include "start/sample.hpp"

namespace talweg {
namespace {

// The histogram of many events, or a sample of many rows with errors in x, leads nearly to their
// minimum for a small part of the work.
std::vector<double> rehearsed(const FitProblem& problem, std::vector<double> point,
                              const FitOptions& options) {
  constexpr std::size_t many_events = 5000;
  constexpr std::size_t many_rows = 100'000;
  constexpr std::size_t rows_for_one = 64;
  const bool binned = problem.is_unbinned() && problem.row_count() >= many_events;
  const bool sampled = problem.noise().sigma_x && problem.row_count() >= many_rows;
  if (!(binned || sampled) || options.max_iterations) return point;
  FitProblem proxy =
      binned ? view_of(problem) : start::Sampler(problem).draw(problem.row_count() / rows_for_one);
  proxy.noise_data.events.reset();
  squares::Solution found = squares::descend(Posed(proxy).problem, point, {.tolerance = 1e-3});
  return found.status == Status::converged ? std::move(found.point) : std::move(point);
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
    std::vector<double> start = rehearsed(problem, plain.solution.point, options);
    if (problem.noise().is_counting()) start = lifted_start(problem, twin, std::move(start));
    squares::Solution solution = solve_within_domain(problem, start, options);
    count_effort(plain.solution, solution);
    if (squares::keep_better(found.solution, std::move(solution)))
      found.restarted = started || plain.restarted;
  }
  return found;
}

}  // namespace talweg
