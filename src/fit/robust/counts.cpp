// Fitting counts by their Poisson likelihood. It exists only where the model is positive, so the
// starts come from least squares, lifted until it is.
#include "fit/robust/counts.hpp"

#include <algorithm>
#include <cmath>

#include "fit/curve_values.hpp"
#include "fit/local.hpp"
#include "fit/residuals.hpp"
#include "fit/robust/plain_twin.hpp"
#include "solve/squares/solve.hpp"

namespace talweg {
namespace {

// Refits to counts that are raised ever further, until the likelihood exists.
std::vector<double> lifted_start(const FitProblem& problem, const FitProblem& plain,
                                 std::vector<double> point) {
  const std::span<const double> counts = problem.response();
  CurveValues curve(problem);
  FitProblem lifted = view_of(plain);
  std::vector<double> raised(counts.size());
  lifted.rows.columns[lifted.prepared->response_column] = raised.data();
  double lift = 0;
  for (int round = 0; round < 12; ++round) {
    const std::vector<double> values = curve.at(point);
    double deficit = -1;
    for (std::size_t row = 0; row < counts.size(); ++row) {
      if (values[row] < 0 || (values[row] == 0 && counts[row] > 0))
        deficit = std::max(deficit, -values[row]);
    }
    if (deficit < 0) break;
    lift = 2 * (lift + deficit) + 0.01;
    std::ranges::transform(counts, raised.begin(), [&](double count) { return count + lift; });
    measure_response(lifted);
    point = descend_from(lifted.with(*make_residuals(lifted)), point, {.tolerance = 1e-3}).point;
  }
  return point;
}

}  // namespace

Found fit_counts(const FitProblem& problem, const FitOptions& options) {
  Found found;
  const bool started = has_whole_start(problem);
  if (started) {
    found.solution = solve_from(problem, problem.start(), options);
    if (follows_start_only(options) || (squares::is_sound(found.solution) && !options.global))
      return found;
  }
  // Equal weights see a weak peak best; those of the counts see a faint tail.
  PlainTwin twin(problem);
  const std::span<const double> counts = problem.response();
  for (const bool by_counts : {false, true}) {
    if (by_counts) twin.reweigh([&](std::size_t row) { return 1 / (counts[row] + 1); });
    const Found plain = find_plain_minimum(twin.problem, options);
    squares::Solution solution =
        solve_from(problem, lifted_start(problem, twin.problem, plain.solution.point), options);
    count_effort(plain.solution, solution);
    if (found.solution.point.empty()) {
      found = {std::move(solution), plain.restarted};
    } else if (squares::keep_better(found.solution, std::move(solution))) {
      found.restarted = started || plain.restarted;
    }
  }
  return found;
}

}  // namespace talweg
