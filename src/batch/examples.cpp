// Warm starts for a batch that was given none, and the test of where they led.
#include "batch/examples.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>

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
  for (const Parameter& parameter : plan.prepared->parameters) {
    if (parameter.role != Role::free || plan.task.linearity[parameter.slot] != Linearity::height)
      continue;
    // The error includes that of the term's shape, which about doubles its variance.
    const Estimate& height = single[parameter.name];
    quality.weakest_term =
        std::min(quality.weakest_term, 2 * std::pow(height.value / height.error, 2));
  }
  return quality;
}

Program compile_inspection(const Plan& plan) {
  const PreparedModel& prepared = *plan.prepared;
  Graph graph = prepared.graph;
  Expr misfit = Expr(graph, prepared.curve) - Expr(graph, graph.column(prepared.response_column));
  if (prepared.noise.weights)
    misfit = where(Expr(graph, graph.column(*prepared.noise.weights)), misfit, unknown);
  Outputs outputs = {.columns = {{prepared.folded.back()}, {misfit.node_in(graph)}}};
  for (std::size_t slot = 0; slot < prepared.free_count; ++slot) {
    if (plan.task.linearity[slot] == Linearity::height)
      outputs.columns.push_back(
          {graph.make(Op::multiply, graph.parameter(slot), prepared.folded[slot])});
  }
  return compile(graph, outputs);
}

FitQuality Inspector::inspect(std::span<const double* const> columns, std::size_t points,
                              std::span<const double> slots) {
  room_.resize(outputs_.size() * points);
  for (std::size_t k = 0; k < outputs_.size(); ++k) outputs_[k] = &room_[k * points];
  evaluator_.bind(columns, points);
  evaluator_.run(slots, {.columns = outputs_});

  const double* response = columns[plan_.task.response];
  double rows = 0, cost = 0, differences = 0, previous = 0, misfit = 0;
  double origin = 0, total = 0, spread = 0;
  for (std::size_t row = 0; row < points; ++row) {
    const double residual = outputs_[0][row];
    const double squared = outputs_[1][row] * outputs_[1][row];
    if (!std::isfinite(residual + squared)) {  // The fit left this row out.
      for (double* column : outputs_) column[row] = 0;
      continue;
    }
    cost += residual * residual;
    differences += (residual - previous) * (residual - previous);
    previous = residual;
    misfit += squared;
    if (++rows == 1) origin = response[row];  // Sums about zero would cancel under a large offset.
    total += response[row] - origin;
    spread += (response[row] - origin) * (response[row] - origin);
  }
  spread -= total * total / rows;
  const double freedom = rows - static_cast<double>(plan_.task.size());
  double weakest = freedom * (spread / misfit - 1);
  for (const double* term : std::span(outputs_).subspan(2))
    weakest =
        std::min(weakest, std::inner_product(term, term + points, term, 0.0) * freedom / cost);
  return {rows, cost / freedom, misfit / spread, weakest, differences / (2 * cost)};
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
