// Fitting under a loss that gives way to outliers: a high-breakdown start and scale, then the loss
// itself, as in Yohai's MM-estimator (1987).
#include "fit/search/robust.hpp"

#include <algorithm>
#include <cmath>

#include "core/budget.hpp"
#include "core/order.hpp"
#include "fit/search/high_breakdown.hpp"
#include "fit/search/local.hpp"
#include "fit/search/plain_twin.hpp"
#include "kernel/loss.hpp"
#include "problem/curve/curve_values.hpp"
#include "solve/squares/solve.hpp"

namespace talweg {
namespace {

double efficient_scale(Loss loss, const FitProblem& problem, const RobustStarts& starts) {
  const double deviation = std::isfinite(starts.deviation) ? starts.deviation : 1;
  return efficient_tuning(loss) * std::max(deviation, least_deviation(problem));
}

std::size_t rows_within_scale(const FitProblem& problem, std::span<const double> point) {
  return std::ranges::count_if(CurveValues(problem).residuals_at(point), [&](double residual) {
    return std::abs(residual) <= problem.loss_scale();
  });
}

bool fits_most_rows(const FitProblem& problem, std::span<const double> point) {
  return 3 * rows_within_scale(problem, point) >= 2 * problem.rows.count;
}

// A loss that grows without limit can gain most by putting a peak through one wild row, so Tukey's
// chooses the valley for it.
class Ranking {
 public:
  Ranking(const FitProblem& problem, const RobustStarts& starts)
      : bounded_(redescends(problem.noise().loss)),
        loss_(bounded_ ? problem.noise().loss : Loss::tukey),
        scale_(bounded_ ? problem.loss_scale() : efficient_scale(loss_, problem, starts)),
        curve_(problem) {}

  double cost_at(std::span<const double> point) {
    double cost = 0;
    for (const double residual : curve_.residuals_at(point))
      cost += robust_charge(loss_, residual, scale_).cost;
    return std::isnan(cost) ? infinity : cost;
  }

  /// The highest cost that is worth as much as this one.
  [[nodiscard]] double rival_of(double cost) const {
    return bounded_ ? infinity : 1.03 * cost + scale_ * scale_ / 3;
  }

 private:
  bool bounded_;
  Loss loss_;
  double scale_;
  CurveValues curve_;
};

// The few with the lowest loss, of those whose losses differ.
std::vector<std::vector<double>> most_promising(Ranking& ranking, const RobustStarts& starts) {
  std::vector<std::pair<double, std::size_t>> ranked;
  ranked.reserve(starts.points.size());
  for (std::size_t k = 0; k < starts.points.size(); ++k)
    ranked.emplace_back(ranking.cost_at(starts.points[k]), k);
  std::ranges::sort(ranked);
  const double worst = ranking.rival_of(ranked[0].first);
  std::vector<std::vector<double>> chosen;
  double last = -infinity;
  for (const auto& [cost, k] : ranked) {
    if (chosen.size() < 3 && cost > last * 1.001 && cost <= worst)
      chosen.push_back(starts.points[k]);
    last = cost;
  }
  return chosen;
}

}  // namespace

bool has_lost_its_rows(const JointProblem& joint, const squares::Solution& solution) {
  if (!redescends(joint.blocks[0].noise().loss) || solution.determination.complete()) return false;
  std::size_t kept = 0;
  for (std::size_t k = 0; k < joint.blocks.size(); ++k)
    kept += rows_within_scale(joint.blocks[k], joint.layout.part_of(solution.point, k));
  return kept <= solution.point.size() && 2 * kept < joint.row_count();
}

double usual_squares(const FitProblem& problem) {
  const std::size_t rows = problem.rows.count;
  std::vector<double> sizes;
  for (std::size_t row = 0; row < rows; row += (rows / 32) | 1)
    sizes.push_back(std::abs(problem.response()[row]) * precision_at(problem, row));
  constexpr double margin = 100;
  return static_cast<double>(rows) * std::pow(margin * median(std::move(sizes)), 2);
}

void discount_outliers(FitProblem& problem) {
  const double usual = usual_squares(problem);
  if (usual > 0) problem.data_squared = std::min(problem.data_squared, usual);
}

Found fit_robustly(FitProblem& problem, const FitOptions& options) {
  const Loss loss = problem.noise().loss;
  discount_outliers(problem);
  std::optional<RobustStarts> starts;
  if (std::isnan(problem.loss_scale())) {
    starts = within_half_of_budget([&] { return high_breakdown_starts(problem, options); });
    problem.set_loss_scale(efficient_scale(loss, problem, *starts));
  }

  Found found;
  const bool started = has_whole_start(problem);
  if (started) {
    found.solution = solve_from(problem, problem.start(), options);
    const bool enough =
        squares::is_sound(found.solution) && !options.global &&
        (!redescends(loss) || (!starts && fits_most_rows(problem, found.solution.point)));
    if (enough || follows_start_only(options)) return found;
  }
  if (!starts)
    starts = within_half_of_budget([&] { return high_breakdown_starts(problem, options); });
  found.restarted = !started && starts->restarted;
  Ranking ranking(problem, *starts);
  for (const std::vector<double>& start : most_promising(ranking, *starts)) {
    if (squares::keep_better(found.solution, solve_from(problem, start, options)) && started) {
      // A redescending loss always begins from a high-breakdown fit: that is no restart.
      found.restarted = starts->restarted || !redescends(loss);
    }
  }
  count_effort(starts->effort, found.solution);
  return found;
}

}  // namespace talweg
