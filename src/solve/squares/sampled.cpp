// Solving long data by way of a sample.
#include "solve/squares/sampled.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "solve/squares/descent.hpp"
#include "solve/squares/solve.hpp"

namespace talweg::squares {
namespace {

// With fewer, the gradient and the diagonal cost about as much as the whole of JᵀJ.
constexpr std::size_t fewest_parameters_for_edges = 6;

// A sample is every so many rows, or there is none if this is 0. On a smooth curve in order, that
// gives JᵀJ as the midpoint rule gives an integral. It is prime, to keep out of step with grids.
std::size_t sample_stride(const Problem& problem) {
  constexpr std::size_t least_entries = 40'000;  // Of J. Fewer take no longer than the set-up.
  constexpr std::size_t fewest_rows = 256;
  constexpr std::size_t rows_for_parameter = 12;
  constexpr std::size_t most_rows = 1 << 17;
  constexpr std::size_t least_stride = 5;
  // A rougher sample may take a pass more, which matters less if that is a cheap one.
  const std::size_t usual_stride = problem.size() < fewest_parameters_for_edges ? 23 : 47;
  if (problem.rows * problem.size() < least_entries || problem.is_linear()) return 0;
  const std::size_t longest =
      problem.rows / std::max(fewest_rows, rows_for_parameter * problem.size());
  const auto is_prime = [](std::size_t number) {
    std::size_t factor = 2;
    while (factor * factor <= number && number % factor != 0) ++factor;
    return factor * factor > number;
  };
  std::size_t stride = std::min(longest, std::max(usual_stride, problem.rows / most_rows));
  while (!is_prime(stride)) --stride;
  return stride < least_stride ? 0 : stride;
}

// The cost and the gradient of all the rows, with the JᵀJ of a sample.
class SampledCurvature final : public Residuals {
 public:
  SampledCurvature(Residuals& whole, Residuals& sample, double ratio)
      : whole_(whole), sample_(sample), ratio_(ratio) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    if (kind == Fold::qr) return unknown;
    rough_.resize(triangle.size());
    // After the first step the point hardly moves.
    if (++folds_ <= 2) sample_.fold(point, Fold::gram, rough_);
    const double cost = whole_.fold(point, Fold::edges, triangle);
    for (std::size_t k = 0; k < triangle_size(point.size()); ++k) triangle[k] = ratio_ * rough_[k];
    return cost;
  }

 private:
  Residuals& whole_;
  Residuals& sample_;
  double ratio_;
  std::vector<double> rough_;
  int folds_ = 0;
};

// Ends the steps on sampled curvature where the next point should be the last, or they shrink
// slowly.
class BeforeLastStep final : public StopRule {
 public:
  explicit BeforeLastStep(double tolerance) : tolerance_(tolerance) {}

  bool is_met(const Iterate& at, const Trial& trial) override {
    constexpr double slow_rate = 0.2;
    // The steps shrink less as they turn towards the slowest direction. The more parameters, the
    // more that shows, and the more an exact JᵀJ costs if it comes too early.
    const double caution = std::max(2.0, static_cast<double>(at.point.size()) / 4);
    const double before = std::exchange(last_decrease_, trial.next_decrease);
    converges = true;
    if (std::isnan(before)) {
      displacement = trial.next_decrease;
      return false;
    }
    const double rate = std::sqrt(trial.next_decrease / before);
    converges = trial.accepted && rate < slow_rate;
    if (!converges) return true;
    const double tolerance = tolerance_ * at.inlier_share();
    const double share = caution * rate;
    const bool slight = std::ranges::equal(trial.next_step, at.point, [&](double step, double x) {
      return is_slight(share * step, x, tolerance);
    });
    return is_settled(share * share * trial.next_decrease, slight, at.cost, tolerance);
  }

  /// What the first step promised.
  double displacement = 0;
  bool converges = false;

 private:
  double tolerance_;
  double last_decrease_ = unknown;
};

// A term that the sample fitted to its noise, or that it saw in too few rows, has other columns at
// the minimum of all the rows.
bool is_alike(const Determination& rough, double ratio, const auto& column_norm) {
  constexpr double most_change = 1.25;
  for (std::size_t i = 0; i < rough.column_norms.size(); ++i) {
    const double change = column_norm(i) / (std::sqrt(ratio) * rough.column_norms[i]);
    if (!(change < most_change && change > 1 / most_change)) return false;
  }
  return true;
}

// To a small part of its errors, which are all that it is good for.
Solution solve_roughly(const Problem& sample, std::span<const double> start, Settings settings) {
  constexpr double share_of_error = 0.5;
  constexpr double loosest = 1e-2;
  constexpr std::size_t most_iterations = 60;
  // See `is_settled`, where a slight step may promise this share of the tolerance times the cost.
  constexpr double slight_share = 0.01;
  settings.tolerance = std::min(
      loosest, share_of_error * share_of_error / (slight_share * static_cast<double>(sample.rows)));
  settings.max_iterations = most_iterations;
  std::optional<Solution> found = solve_by_sample(sample, start, settings);
  return found ? std::move(*found) : solve_once(sample, start, settings);
}

// A loose tolerance is met by the one exact pass.
bool gains_by_edges(const Problem& problem, const Settings& settings) {
  constexpr double loose_tolerance = 1e-5;
  return problem.size() >= fewest_parameters_for_edges && settings.tolerance < loose_tolerance;
}

}  // namespace

std::optional<Solution> solve_by_sample(const Problem& problem, std::span<const double> start,
                                        const Settings& settings) {
  const std::size_t stride = sample_stride(problem);
  auto* const whole = stride > 0 ? dynamic_cast<Residuals*>(&problem.evaluator) : nullptr;
  const std::unique_ptr<Residuals> sample = whole != nullptr ? whole->sample(stride) : nullptr;
  if (!sample) return {};
  Problem part = problem.with(*sample);
  part.rows = problem.rows / stride;
  const double ratio = static_cast<double>(problem.rows) / static_cast<double>(part.rows);
  part.data_squared /= ratio;
  Solution rough = solve_roughly(part, start, settings);
  if (!is_sound(rough) || rough.determination.inflation > most_gram_inflation) return {};

  Settings near = {settings.tolerance, settings.max_iterations};
  near.displacement = 0;
  if (gains_by_edges(problem, settings)) {
    constexpr std::size_t most_passes = 8;
    SampledCurvature cheap(*whole, *sample, ratio);
    const Problem cheaper = problem.with(cheap);
    BeforeLastStep rule(settings.tolerance);
    rule.max_trials = most_passes;
    Iterate at(cheaper, rough.point);
    Descent descent(at, near, &rule);
    if (descent.run(Fold::gram, 0) == LmOutcome::settled && rule.converges)
      std::ranges::copy(descent.next_trial(), at.point.begin());
    const auto norm = [&](std::size_t i) { return std::sqrt(at.model->diagonal(i)); };
    if (!is_alike(rough.determination, ratio, norm)) return {};
    rough.point = at.point;
    count_effort({.iterations = descent.iterations(), .evaluations = at.evaluations}, rough);
    near.displacement = rule.displacement;
  }
  Solution found = solve_once(problem, rough.point, near);
  const auto norm = [&](std::size_t i) { return found.determination.column_norms[i]; };
  if (!is_sound(found) || !is_alike(rough.determination, ratio, norm)) return {};
  count_effort(rough, found);
  return found;
}

}  // namespace talweg::squares
