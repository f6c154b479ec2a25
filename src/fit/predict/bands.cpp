// Confidence and prediction bands, by the first-order rule: the curve's variance is the sum of its
// squared changes along the columns of the covariance's factor.
#include "fit/predict/bands.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "expr/derivative.hpp"
#include "fit/predict/fitted.hpp"
#include "fit/search/scatter.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// The curve's rate of change along a direction, which has an entry for each parameter.
class CurveSlope {
 public:
  CurveSlope(const FitResult& result, NodeId curve, std::span<const double* const> columns,
             std::size_t rows)
      : result_(result), columns_(columns), slots_(slots_of(result)), rates_(rows) {
    const PreparedModel& prepared = *result.prepared;
    if (prepared.callback) return;
    Graph graph = prepared.graph;
    const NodeId rate = Differentiator(graph, {&curve, 1}).along([&](NodeId, const Node& leaf) {
      const bool moves =
          leaf.op == Op::parameter && leaf.index < static_cast<int>(prepared.free_count);
      return moves ? graph.parameter(slots_.size() + leaf.index) : Graph::zero;
    })[0];
    program_ = compile(graph, {.columns = {{rate}}});
  }

  std::span<const double> along(std::span<const double> direction) {
    const PreparedModel& prepared = *result_.prepared;
    if (prepared.callback) return by_differences(direction);
    std::vector<double> parameters = slots_;
    parameters.resize(slots_.size() + prepared.free_count);
    for (std::size_t k = 0; k < direction.size(); ++k) {
      if (prepared.parameters[k].role == Role::free)
        parameters[slots_.size() + prepared.parameters[k].slot] = direction[k];
    }
    double* const first = rates_.data();
    Evaluator(program_, columns_, rates_.size())
        .run(parameters, {.columns = {&first, 1}, .zero_wins = true});
    return rates_;
  }

 private:
  std::span<const double> by_differences(std::span<const double> direction) {
    constexpr double step = 1e-3;  // Of a standard error.
    const PreparedModel& prepared = *result_.prepared;
    std::ranges::fill(rates_, 0.0);
    std::vector<double> values(rates_.size());
    for (const double side : {step, -step}) {
      std::vector<double> moved = result_.values();
      for (std::size_t k = 0; k < moved.size(); ++k) moved[k] += side * direction[k];
      prepared.callback->values({columns_[prepared.predictors.at(0).column], values.size()}, moved,
                                values);
      for (std::size_t row = 0; row < values.size(); ++row) rates_[row] += values[row] / (2 * side);
    }
    return rates_;
  }

  const FitResult& result_;
  std::span<const double* const> columns_;
  std::vector<double> slots_;
  std::vector<double> rates_;
  Program program_;
};

std::vector<double> errors_of_curve(const FitResult& result, NodeId curve,
                                    std::span<const double* const> columns, std::size_t rows) {
  std::vector<double> errors(rows, result.converged() ? 0 : unknown);
  if (result.covariance_factor.empty()) return errors;
  const std::size_t count = result.parameters.size();
  const std::size_t rank = result.covariance_factor.size() / count;
  CurveSlope slope(result, curve, columns, rows);
  std::vector<double> direction(count);
  for (std::size_t j = 0; j < rank; ++j) {
    for (std::size_t k = 0; k < count; ++k) direction[k] = result.covariance_factor[k * rank + j];
    const std::span<const double> rates = slope.along(direction);
    for (std::size_t row = 0; row < rows; ++row) errors[row] += rates[row] * rates[row];
  }
  for (double& error : errors) error = std::sqrt(error);
  return errors;
}

// Counts are nearly normal, with a variance of 1/4, on the scale of sqrt(count + 3/8) (Anscombe).
Interval limits_of_count(double mean, double error, double quantile) {
  const double root = std::sqrt(std::max(mean, 0.0) + 0.375);
  const double reach = quantile * std::hypot(0.5, error / (2 * root));
  return {std::max(std::pow(std::max(root - reach, 0.0), 2) - 0.375, 0.0),
          std::pow(root + reach, 2) - 0.375};
}

double freedom_of_scatter(const FitResult& result) {
  return has_absolute_errors(*result.prepared) ? infinity
                                               : static_cast<double>(result.degrees_of_freedom) -
                                                     static_cast<double>(result.outliers.size());
}

}  // namespace

Bands bands_of(const FitResult& result, NodeId curve, std::span<const double* const> columns,
               std::size_t rows, double level) {
  check_level(level);
  const PreparedModel& prepared = *result.prepared;
  const double quantile = two_sided_quantile(level, freedom_of_scatter(result));
  const ColumnIndex noise_column = prepared.sigma ? prepared.sigma : prepared.weights;
  const double* noise = noise_column ? columns[*noise_column] : nullptr;
  Bands bands = {.value = curve_at(result, curve, columns, rows),
                 .error = errors_of_curve(result, curve, columns, rows)};
  for (std::size_t row = 0; row < rows; ++row) {
    const double value = bands.value[row];
    const double error = bands.error[row];
    const double given = noise != nullptr ? noise[row] : noise_column ? unknown : 1;
    const double deviation = prepared.sigma ? given : result.scatter / std::sqrt(given);
    const double reach = quantile * std::hypot(error, deviation);
    Interval limits = {value - reach, value + reach};
    double lower = value - quantile * error;
    if (prepared.loss == Loss::poisson) {
      limits = limits_of_count(given * value, given * error, quantile);
      limits = {limits.lower / given, limits.upper / given};
      lower = std::max(lower, 0.0);
    }
    bands.lower.push_back(lower);
    bands.upper.push_back(value + quantile * error);
    bands.prediction_lower.push_back(limits.lower);
    bands.prediction_upper.push_back(limits.upper);
  }
  return bands;
}

}  // namespace talweg
