// A suspect is walked back towards zero, with the others refitted. It has run off if the cost stays
// level for several decades and then climbs, or meets a bound. A redundant parameter can do the
// same, as `a` in a·sin(b), but it is no better determined at the end of the walk than at the
// start.
#include "fit/search/runaway.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "fit/search/local.hpp"
#include "problem/curve/residuals.hpp"
#include "problem/curve/series.hpp"
#include "solve/blocks/given_rows.hpp"
#include "solve/squares/linear_model.hpp"

namespace talweg {
namespace {

// A parameter that has no effect by itself lies on a plateau, which the verdict has judged.
bool is_undetermined_with_others(const squares::Determination& found, std::size_t i) {
  const std::size_t size = found.column_norms.size();
  bool moves = false;
  for (std::size_t first = 0; first < found.null_directions.size(); first += size) {
    const std::span direction = std::span(found.null_directions).subspan(first, size);
    if (!(std::abs(direction[i]) * found.column_norms[i] > 1e-3)) continue;
    if (std::ranges::count(direction, 0.0) + 1 == std::ssize(direction)) return found.rank == 0;
    moves = true;
  }
  return moves;
}

// Refits along a valley, with one parameter moved towards zero by so many decades at a time.
class InwardWalk {
 public:
  InwardWalk(const Valley& valley, std::span<const double> start, std::size_t parameter)
      : valley_(valley),
        parameter_(parameter),
        before_(start.begin(), start.end()),
        last_(before_) {}

  /// Each other value starts where it would be if it went on as a power of the one that is walked.
  [[nodiscard]] squares::Solution look(double decades) const {
    std::vector<double> start = last_;
    for (std::size_t i = 0; i < start.size(); ++i) {
      const double factor = std::pow(last_[i] / before_[i], decades / stride_);
      if (before_[i] * last_[i] > 0 && std::isnormal(factor * last_[i])) start[i] *= factor;
    }
    start[parameter_] = last_[parameter_] * std::pow(10, -decades);
    return valley_.refit(start, parameter_);
  }

  /// Returns false, and stays, if a bound has kept the parameter where it was.
  bool move_to(std::vector<double> point) {
    if (point[parameter_] == last_[parameter_]) return false;
    before_ = std::exchange(last_, std::move(point));
    stride_ = std::log10(before_[parameter_] / last_[parameter_]);
    return true;
  }

  [[nodiscard]] std::span<const double> point() const { return last_; }

 private:
  const Valley& valley_;
  std::size_t parameter_;
  std::vector<double> before_;
  std::vector<double> last_;
  double stride_ = 1;
};

// A decade out. A shallow minimum can be level all the way to zero, but it climbs on this side.
double cost_further_out(const Valley& valley, std::span<const double> point,
                        std::size_t parameter) {
  InwardWalk walk(valley, point, parameter);
  walk.move_to(walk.look(-0.05).point);
  return walk.look(-1).cost;
}

std::vector<std::size_t> runaways_among(std::vector<std::size_t> suspects,
                                        const FitProblem& problem, std::span<const double> point) {
  const std::unique_ptr<squares::Residuals> residuals = make_residuals(problem);
  const squares::Settings settings = {.tolerance = 1e-4, .max_iterations = 30};
  const auto refit = [&](std::span<const double> from, std::size_t parameter) {
    std::vector<char> held(from.size());
    held[parameter] = 1;
    return descend_from(problem.with(*residuals), inside_bounds(problem, from), settings, held);
  };
  const auto rank = [&](std::span<const double> at) {
    return blocks::determine_at(*residuals, at).rank;
  };
  const squares::Solution here = {
      .point = {point.begin(), point.end()},
      .cost = squares::LinearModel(point.size()).evaluate(*residuals, point, Fold::gram)};
  const Valley valley = {refit, rank, visible_rise({&problem, 1}, here.cost)};
  std::erase_if(suspects, [&](std::size_t i) { return !has_run_off(valley, here, i); });
  return suspects;
}

}  // namespace

double visible_rise(std::span<const FitProblem> parts, double cost) {
  double rows = 0;
  double data_squared = 0;
  for (const FitProblem& part : parts) {
    rows += static_cast<double>(part.rows.count);
    data_squared += part.data_squared;
  }
  // Outliers add to the cost of a robust loss, but not to its scale, which is NaN for other losses.
  const double variance = std::fmin(cost / rows, std::pow(parts[0].loss_scale(), 2));
  return std::min(10 * variance, cost / 2) + 1e-14 * data_squared;
}

std::vector<std::size_t> runaway_suspects(const FitProblem& problem,
                                          const squares::Solution& solution) {
  constexpr std::size_t most_suspects = 8;
  if (!std::isfinite(solution.cost) || solution.status == Status::interrupted) return {};
  squares::Determination examined;
  if (solution.status != Status::converged)
    examined = blocks::determine_at(*make_residuals(problem), solution.point);
  const squares::Determination& found =
      solution.status == Status::converged ? solution.determination : examined;
  if (found.column_norms.empty()) return {};
  const std::size_t size = solution.point.size();
  const std::span<const char> amplitudes = problem.prepared->amplitudes();
  const double variance = visible_rise({&problem, 1}, solution.cost);
  const std::span<const double> y = problem.response();
  const double height = std::abs(y.front()) + std::abs(y.back());
  std::vector<std::size_t> suspects;
  bool nonlinear = false;
  for (std::size_t i = 0; i < size && suspects.size() < most_suspects; ++i) {
    const double value = solution.point[i];
    double inflation = 0;
    for (std::size_t k = 0; k < found.rank; ++k)
      inflation += std::pow(found.whitening[k * size + i] * found.column_norms[i], 2);
    const double spread = variance * inflation / std::pow(found.column_norms[i] * value, 2);
    // Far along a valley, a parameter's column is all but a sum of the others.
    const double allowed = inflation > 1e6 || size == 1 ? 0.3 : 1e6;
    // In a·(1 - exp(-x/t)), rounding can make the errors of vast values look small.
    const bool vast =
        amplitudes[i] != 0 && found.inflation > 10 && height > 0 && std::abs(value) > 1e10 * height;
    if (value == 0 || !(vast || spread > allowed || is_undetermined_with_others(found, i)))
      continue;
    if (value == (value > 0 ? problem.upper[i] : problem.lower[i])) return {};
    suspects.push_back(i);
    nonlinear |= amplitudes[i] == 0 || (vast && std::ranges::count(amplitudes, 0) > 0);
  }
  if (!nonlinear) suspects.clear();
  return suspects;
}

bool has_run_off(const Valley& valley, const squares::Solution& solution, std::size_t parameter) {
  constexpr double enough_decades = 4;
  constexpr int most_refits = 48;
  InwardWalk walk(valley, solution.point, parameter);
  double stride = 0.05;
  double level = solution.cost;
  for (int refits = 0; refits < most_refits && !interrupted(); ++refits) {
    squares::Solution next = walk.look(stride);
    // The errors say that the first stride is free. If it is not, the fit has followed rounding.
    if (refits == 0) level = std::max(level, next.cost);
    const bool is_free = next.cost <= level + valley.visible;
    if (next.point[parameter] == 0) return false;
    // A valley that stays level for a decade and then falls was no minimum either.
    if (next.cost < solution.cost - valley.visible &&
        solution.point[parameter] / walk.point()[parameter] > 10)
      return true;
    if (is_free && walk.move_to(std::move(next.point))) {
      stride *= 4;
    } else if (!is_free && stride > 1) {
      stride /= 8;
    } else {
      const std::span<const double> edge = walk.point();
      // A factor before an exponential is free for decades too, but its valley is never level.
      return std::log10(solution.point[parameter] / edge[parameter]) >= enough_decades &&
             valley.rank(edge) >= std::min(valley.rank(solution.point) + 1, edge.size()) &&
             std::abs(walk.look(-2.5).cost - walk.look(-3.5).cost) <= 0.01 * valley.visible &&
             !(cost_further_out(valley, solution.point, parameter) > level + 0.01 * valley.visible);
    }
  }
  return false;
}

std::vector<std::size_t> runaways(const FitProblem& problem, const squares::Solution& solution) {
  constexpr std::size_t screening_rows = 2000;
  std::vector<std::size_t> suspects = runaway_suspects(problem, solution);
  if (!suspects.empty() && problem.rows.count > 5 * screening_rows) {
    FitProblem sample = sample_of(problem, screening_rows, 0);
    sample.data_squared = std::min(sample.data_squared, problem.data_squared);
    suspects = runaways_among(std::move(suspects), sample, solution.point);
  }
  return suspects.empty() ? suspects : runaways_among(std::move(suspects), problem, solution.point);
}

squares::Solution unless_run_off(const FitProblem& problem, squares::Solution solution) {
  if (solution.status == Status::converged && !runaways(problem, solution).empty())
    solution.status = Status::flat;
  return solution;
}

}  // namespace talweg
