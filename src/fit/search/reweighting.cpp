// Revising the noise of a fit until the two agree.
#include "fit/search/reweighting.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "fit/search/robust.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/noise_columns.hpp"
#include "problem/curve/orthogonal.hpp"
#include "problem/noise/deviation.hpp"

namespace talweg {
namespace {

bool estimates_scatter_of_y(const FitProblem& block) {
  return block.noise().sigma_x && !block.noise().sigma;
}

// The v at which Σ squares[i]/(v + variances[i]) equals the freedom, or else nearly 0 (Paule and
// Mandel, 1982). The sum's reciprocal is concave, so Newton's method rises steadily to that.
double remaining_variance(std::span<const double> squares, std::span<const double> variances,
                          double freedom) {
  constexpr double least_share = 1e-6;  // Of the variance that y would have if x were exact.
  constexpr int most_steps = 100;
  double variance = least_share * std::reduce(squares.begin(), squares.end()) / freedom;
  for (int step = 0; step < most_steps; ++step) {
    double sum = 0;
    double slope = 0;
    for (std::size_t row = 0; row < squares.size(); ++row) {
      sum += squares[row] / (variance + variances[row]);
      slope += squares[row] / std::pow(variance + variances[row], 2);
    }
    const double rise = (sum / freedom - 1) * sum / slope;
    if (!(rise > 1e-12 * variance)) break;
    variance += rise;
  }
  return variance;
}

}  // namespace

bool Reweighting::is_needed(std::span<const FitProblem> blocks, const FitOptions& options) {
  return std::ranges::any_of(blocks, [&](const FitProblem& block) {
    const NoiseModel& noise = block.noise();
    return noise.follows_fit || estimates_scatter_of_y(block) ||
           (noise.sigma_x && noise.is_robust() && !options.loss_scale);
  });
}

Reweighting::Reweighting(const JointProblem& joint, std::span<FitProblem> blocks,
                         const FitOptions& options)
    : joint_(joint),
      blocks_(blocks),
      estimates_scale_(is_robust(options.loss) && !options.loss_scale) {
  for (FitProblem& block : blocks) {
    if (block.noise().follows_fit) {
      const std::size_t column = *block.noise().column();
      const std::span<const double> first = block.rows.column(column);
      std::vector<double>& own = block.rows.storage.emplace_back(first.begin(), first.end());
      block.rows.columns[column] = own.data();
      for (double& value : own) revised_.push_back(&value);
    }
    if (estimates_scatter_of_y(block)) revised_.push_back(&block.noise_data.sigma_x_factor);
  }
  changes_.resize(revised_.size());
}

bool Reweighting::revise(Found& found) {
  // Relative changes. Below the second, one that no longer shrinks is the solver's own error.
  constexpr double agreement = 1e-8;
  constexpr double rough_agreement = 1e-4;
  constexpr int most_rounds = 200;
  // The scale of a robust loss was found from other weights, or from distances along y.
  constexpr int rescaling_rounds = 2;
  squares::Solution& solution = found.solution;
  if (!std::isfinite(solution.cost) || interrupted()) return false;
  const bool rescales = estimates_scale_ && rounds_ < rescaling_rounds;
  const std::vector<double> wanted = noise_wanted(solution.point);
  const double change = measure_changes(wanted);
  const bool agrees = change < agreement || (change < rough_agreement && change >= last_change_);
  // A fit that fails under its own weights will not be cured by more rounds.
  const bool hopeless = solution.status != Status::converged && rounds_ > rescaling_rounds;
  if ((agrees && !rescales) || hopeless || rounds_ == most_rounds) {
    if (solution.status != Status::converged) return false;
    if (!refusal_.empty()) fail("{}", refusal_);
    if (agrees) return false;
    solution.status = Status::iteration_limit;
    found.message =
        "The weights and the fit never came to agree. Where the fit nears zero, give the noise a "
        "floor, as in sqrt(0.1^2 + (0.05*fit)^2).";
    return false;
  }
  for (std::size_t k = 0; k < wanted.size(); ++k)
    *revised_[k] = std::lerp(*revised_[k], wanted[k], relaxation_);
  for (FitProblem& block : blocks_) {
    measure_response(block);
    block.require_squarable();
    if (block.noise().is_robust()) discount_outliers(block);
  }
  if (rescales) rescale_robust_loss(solution.point);
  last_change_ = change;
  ++rounds_;
  return true;
}

// In the order of `revised_`. A row at which the formula is not usable keeps what it has.
std::vector<double> Reweighting::noise_wanted(std::span<const double> point) {
  std::vector<double> wanted;
  std::optional<double> factor;
  refusal_.clear();
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    const FitProblem& block = blocks_[k];
    if (block.noise().follows_fit) {
      const NoiseFormula& formula = *block.prepared->formula_for(block.noise().column());
      const std::vector<double> fit = CurveValues(block).at(joint_.layout.part_of(point, k));
      const std::vector<double> values =
          noise_values(formula, *block.prepared, block.rows.columns, fit);
      for (std::size_t row = 0; row < values.size(); ++row) {
        const bool usable = is_usable_noise(values[row]);
        wanted.push_back(usable ? values[row] : block.rows.columns[formula.column][row]);
        if (usable || !refusal_.empty()) continue;
        refusal_ = fmt::format(
            "{}, {}, is {:g} in data row {}, where the fit is {:g}; it must be positive",
            block.noise().sigma ? "sigma" : "the weight", formula.text, values[row],
            block.rows.number_of(row) + 1, fit[row]);
      }
    }
    if (!estimates_scatter_of_y(block)) continue;
    if (!factor) factor = sigma_x_factor_wanted(point);
    wanted.push_back(*factor);
  }
  return wanted;
}

// 1 over the scatter of y with which the rows' distances from the curve are what their errors say.
double Reweighting::sigma_x_factor_wanted(std::span<const double> point) const {
  std::vector<double> squares;
  std::vector<double> variances;
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    const FitProblem& block = blocks_[k];
    const std::vector<double> own = joint_.layout.part_of(point, k);
    std::optional<NearestPoints> nearest;
    const FitProblem& ordinary = block.noise().sigma_x ? nearest.emplace(block).at(own) : block;
    const std::vector<double> distances = CurveValues(ordinary).residuals_at(own);
    const double factor = block.noise_data.sigma_x_factor;
    for (std::size_t row = 0; row < distances.size(); ++row) {
      const double widening = std::pow(precision_at(block, row) / precision_at(ordinary, row), 2);
      squares.push_back(distances[row] * distances[row] * widening);
      variances.push_back(factor > 0 ? std::max(widening - 1, 0.0) / (factor * factor) : 0);
    }
  }
  const double freedom = static_cast<double>(squares.size()) - static_cast<double>(point.size());
  if (!(freedom > 0)) return 0;
  const double deviation = std::sqrt(remaining_variance(squares, variances, freedom));
  return deviation > least_deviation(blocks_[0]) ? 1 / deviation : 0;
}

// Returns the largest. Changes that alternate in sign are damped, by Aitken's rule (Irons and Tuck,
// 1969).
double Reweighting::measure_changes(std::span<const double> wanted) {
  constexpr double least_relaxation = 0.02;
  std::vector<double> changes(wanted.size());
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    const double now = *revised_[k];
    changes[k] = wanted[k] == now ? 0 : (wanted[k] - now) / (wanted[k] + now);
  }
  const double ratio = linalg::dot(changes, changes_) / linalg::dot(changes_, changes_);
  if (ratio < 1) relaxation_ = std::clamp(relaxation_ / (1 - ratio), least_relaxation, 1.0);
  changes_ = std::move(changes);
  return linalg::largest(changes_);
}

void Reweighting::rescale_robust_loss(std::span<const double> point) {
  std::vector<double> residuals;
  for (std::size_t k = 0; k < blocks_.size(); ++k) {
    std::ranges::copy(CurveValues(blocks_[k]).residuals_at(joint_.layout.part_of(point, k)),
                      std::back_inserter(residuals));
  }
  const double deviation = std::max(
      clipped_deviation(residuals, point.size(), median_deviation(residuals, point.size())),
      least_deviation(blocks_[0]));
  for (FitProblem& block : blocks_)
    block.set_loss_scale(efficient_tuning(block.noise().loss) * deviation);
}

}  // namespace talweg
