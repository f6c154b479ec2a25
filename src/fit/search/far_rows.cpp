// Keeping wild responses from drowning a fit's cost.
#include "fit/search/far_rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "fit/search/robust.hpp"
#include "problem/curve/curve_values.hpp"

namespace talweg {
namespace {

constexpr double wide_gap = 1000;

// The largest weighted response below the first wide gap in the upper half; 0 if there is no gap.
double size_below_gap(const FitProblem& problem) {
  std::vector<double> sizes(problem.rows.count);
  for (std::size_t row = 0; row < sizes.size(); ++row)
    sizes[row] = std::abs(problem.response()[row]) * precision_at(problem, row);
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  std::sort(middle, sizes.end());
  const auto edge = std::adjacent_find(middle, sizes.end(), [](double below, double above) {
    return below > 0 && above > wide_gap * below;
  });
  return edge == sizes.end() ? 0 : *edge;
}

}  // namespace

bool is_drowned(const FitProblem& problem, double cost) {
  const Loss loss = problem.noise().loss;
  const double scale = problem.loss_scale();
  return is_robust(loss) && !redescends(loss) && scale > 1000 * least_deviation(problem) &&
         16 * std::numeric_limits<double>::epsilon() * cost > scale * scale;
}

FarRows::FarRows(FitProblem& problem) {
  const Loss loss = problem.noise().loss;
  if (!is_robust(loss) || redescends(loss) || !(problem.data_squared > usual_squares(problem)))
    return;
  const double usual = size_below_gap(problem);
  if (usual == 0) return;
  ceiling_ = 100 * std::fmax(usual, 10 * problem.loss_scale());
  std::vector response(problem.response().begin(), problem.response().end());
  for (std::size_t row = 0; row < response.size(); ++row) {
    const double precision = precision_at(problem, row);
    const double nearer = std::clamp(response[row], -ceiling_ / precision, ceiling_ / precision);
    if (nearer != response[row]) moved_.push_back({row, (response[row] - nearer) * precision});
    response[row] = nearer;
  }
  problem.rows.columns[problem.prepared->response_column] =
      problem.rows.storage.emplace_back(std::move(response)).data();
  measure_response(problem);
}

bool FarRows::stay_far(const FitProblem& problem, std::span<const double> point) const {
  if (moved_.empty()) return true;
  const std::vector<double> residuals = CurveValues(problem).residuals_at(point);
  return std::ranges::none_of(moved_, [&](const Moved& moved) {
    return std::copysign(1, moved.distance) * residuals[moved.row] < ceiling_ / 2;
  });
}

double FarRows::restore(const FitProblem& problem, FitResult& result) const {
  double total = 0;
  for (const auto& [row, distance] : moved_) {
    total += 2 * problem.loss_scale() * std::abs(distance);
    const std::size_t number = problem.rows.number_of(row);
    const auto outlier = std::ranges::lower_bound(result.outliers, number, {}, &Outlier::row);
    if (outlier != result.outliers.end() && outlier->row == number)
      outlier->residual += distance / result.scatter;
  }
  return total;
}

}  // namespace talweg
