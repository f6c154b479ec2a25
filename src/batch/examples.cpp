// Warm starts for a batch that was given none, and the test of where they led.
#include "batch/examples.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

namespace talweg::batch {
namespace {

// The best of many peaks fitted to noise reaches about four standard deviations, or 16 variances.
constexpr double least_significant_term = 30;
// A fit that leaves less than this unexplained is exact, but for rounding.
constexpr double rounding_share = 1e-20;

double finite_mean(std::span<const double> curve) {
  double total = 0;
  double count = 0;
  for (const double value : curve) {
    if (!std::isfinite(value)) continue;
    total += value;
    ++count;
  }
  return total / count;
}

double centred(double value, double mean) { return std::isfinite(value) ? value - mean : 0; }

// Whether the residuals are noise, and at most about twice the example's; or have structure, but
// hardly more than the example's. The noise may be constant, or grow with the signal.
bool is_as_good(const FitQuality& found, const FitQuality& example) {
  // The standard deviation that chance gives the roughness; that of the excess is twice as much.
  const double chance = 1 / std::sqrt(found.rows);
  const double excess =
      std::fmin(found.variance / example.variance, found.unexplained / example.unexplained);
  const bool is_noise = found.roughness > 1 - 2.5 * chance && excess < 2 + 4 * chance;
  const bool is_alike = found.roughness > 0.8 * example.roughness && excess < 1.2 + 2 * chance;
  return is_noise || is_alike;
}

}  // namespace

bool FitQuality::is_significant() const { return weakest_term > least_significant_term; }

FitQuality quality_of(const Plan& plan, const FitResult& single) {
  constexpr double roughness_of_poor_fit = 0.01;
  const auto freedom = static_cast<double>(single.degrees_of_freedom);
  const double unexplained = 1 - single.r_squared;
  FitQuality quality = {.rows = static_cast<double>(single.points),
                        .variance = single.objective / freedom,
                        .unexplained = unexplained,
                        .weakest_term = std::fmin(freedom * (1 / unexplained - 1), infinity),
                        .roughness = single.warns("poor_fit") ? roughness_of_poor_fit : 1};
  for (const PreparedParameter& parameter : plan.prepared->parameters) {
    if (parameter.role != Role::free || plan.task.linearity[parameter.slot] != Linearity::height)
      continue;
    // The error includes that of the term's shape, which about doubles its variance.
    const Estimate& height = single[parameter.name];
    quality.weakest_term =
        std::min(quality.weakest_term, 2 * std::pow(height.value / height.error, 2));
  }
  return quality;
}

// Its values are the first four members of FitQuality, and its column the weighted residuals, with
// NaN in the rows that are left out.
Program compile_inspection(const Plan& plan) {
  const PreparedModel& prepared = *plan.prepared;
  Graph graph = prepared.graph;
  const auto column = [&](std::size_t index) { return Expr(graph, graph.column(index)); };
  Expr used = prepared.noise.weights ? column(*prepared.noise.weights) != 0 : 1;
  for (const std::size_t index : prepared.needed_columns)
    used = used && abs(column(index)) < infinity;
  const auto total = [&](const Expr& term) { return sum(where(used, term, 0)); };
  const Expr response = column(prepared.response_column);
  const Expr residual(graph, prepared.folded.back());
  const Expr rows = sum(used);
  const Expr freedom = rows - static_cast<double>(prepared.free_count);
  const Expr variance = total(square(residual)) / freedom;
  const Expr unexplained = total(square(Expr(graph, prepared.curve) - response)) /
                           total(square(response - total(response) / rows));
  Expr weakest = freedom * (1 / unexplained - 1);
  for (std::size_t slot = 0; slot < prepared.free_count; ++slot) {
    if (plan.task.linearity[slot] != Linearity::height) continue;
    const Expr term = Expr(graph, graph.parameter(slot)) * Expr(graph, prepared.folded[slot]);
    weakest = min(weakest, total(square(term)) / variance);
  }
  Outputs outputs = {.columns = {{where(used, residual, unknown).node_in(graph)}}};
  for (const Expr& value : {rows, variance, unexplained, weakest})
    outputs.values.push_back(value.node_in(graph));
  return compile(graph, outputs);
}

FitQuality inspect(Evaluator& inspection, std::span<const double* const> columns,
                   std::span<const double> slots, std::span<double> residuals) {
  std::array<double, 4> values = {};
  double* const first = residuals.data();
  inspection.bind(columns, residuals.size());
  inspection.run(slots, {.values = values, .columns = {&first, 1}});
  double squares = 0;
  double differences = 0;
  double previous = 0;
  for (const double residual : residuals) {
    if (std::isnan(residual)) continue;
    squares += residual * residual;
    differences += (residual - previous) * (residual - previous);
    previous = residual;
  }
  return {values[0], values[1], values[2], values[3], differences / (2 * squares)};
}

// A fit that has met a new bound, or whose width or the like has turned negative, may be a worse or
// mirrored form of what the search would find.
bool Example::accepts(const BlockTask& task, std::span<const double> end,
                      const FitQuality& found) const {
  for (std::size_t i = 0; i < task.size(); ++i) {
    const bool on_bound = end[i] == task.lower[i] || end[i] == task.upper[i];
    if (on_bound && end[i] != slots[i]) return false;
    if (task.linearity[i] == Linearity::none && slots[i] > 0 && end[i] < 0) return false;
  }
  return found.unexplained < rounding_share ||
         (found.is_significant() && is_as_good(found, quality));
}

void Examples::add(Example example) {
  if (examples_.size() == capacity) return;
  const double mean = finite_mean(example.curve);
  double length = 0;
  for (const double value : example.curve) length = std::hypot(length, centred(value, mean));
  shapes_.resize(example.curve.size());
  for (std::size_t row = 0; row < shapes_.size(); ++row)
    shapes_[row][examples_.size()] = centred(example.curve[row], mean) / length;
  examples_.push_back(std::move(example));
}

const Example& Examples::nearest(std::span<const double> curve) const {
  assert(!empty() && curve.size() == shapes_.size());
  const double mean = finite_mean(curve);
  std::array<double, capacity> scores = {};
  for (std::size_t row = 0; row < curve.size(); ++row) {
    const double value = centred(curve[row], mean);
    for (std::size_t k = 0; k < capacity; ++k) scores[k] += value * shapes_[row][k];
  }
  return examples_[std::max_element(scores.begin(), scores.begin() + examples_.size()) -
                   scores.begin()];
}

}  // namespace talweg::batch
