// Starts for a batch that was given none, and the test of where they led.
#include "batch/examples.hpp"

#include <algorithm>
#include <cmath>

#include "batch/gather.hpp"

namespace talweg::batch {
namespace {

// Of the finite values.
double mean_of(std::span<const double> curve) {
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

}  // namespace

// The best of many peaks fitted to noise reaches about four standard deviations.
bool FitQuality::is_significant() const { return weakest_term > 30; }

bool FitQuality::matches(const FitQuality& example) const {
  if (unexplained < 1e-20) return true;
  if (!is_significant()) return false;
  const double chance = 1 / std::sqrt(rows);
  const double excess = std::fmin(variance / example.variance, unexplained / example.unexplained);
  const bool is_noise = roughness > 1 - 2.5 * chance && excess < 2 + 4 * chance;
  const bool is_alike = roughness > 0.8 * example.roughness && excess < 1.2 + 2 * chance;
  return is_noise || is_alike;
}

FitQuality quality_of(const Plan& plan, const FitResult& single) {
  const auto freedom = static_cast<double>(single.degrees_of_freedom);
  const double unexplained = 1 - single.r_squared;
  FitQuality quality = {.variance = single.objective / freedom,
                        .unexplained = unexplained,
                        .roughness = single.warns("poor_fit") ? 0.01 : 1,
                        .weakest_term = std::fmin(freedom * (1 / unexplained - 1), infinity),
                        .rows = static_cast<double>(single.points)};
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

Program compile_inspection(const Plan& plan) {
  const PreparedModel& prepared = *plan.prepared;
  Graph graph = prepared.graph;
  Outputs outputs = {.columns = {{prepared.folded.back()},
                                 {graph.make(Op::subtract, prepared.curve,
                                             graph.column(prepared.response_column))}}};
  for (std::size_t slot = 0; slot < prepared.free_count; ++slot) {
    if (plan.task.linearity[slot] != Linearity::height) continue;
    outputs.columns.push_back(
        {graph.make(Op::multiply, graph.parameter(slot), prepared.folded[slot])});
  }
  return compile(graph, outputs);
}

Inspector::Inspector(const Plan& plan, const Program& inspection)
    : plan_(plan), evaluator_(inspection), slots_(plan.slots) {
  for (const Stage& stage : inspection.stages) {
    for (const Pass& pass : stage.passes)
      outputs_.resize(outputs_.size() +
                      std::ranges::count(pass.stores, Transfer::output, &Transfer::array));
  }
}

FitQuality Inspector::inspect(const FitBlock& block, std::size_t place,
                              std::span<const double> point) {
  const std::size_t points = block.points;
  for (std::size_t slot = 0; slot < slots_.size(); ++slot)
    slots_[slot] = slot < point.size() ? point[slot] : block.slot(slot, place);
  rows_.resize(outputs_.size() * points);
  for (std::size_t k = 0; k < outputs_.size(); ++k) outputs_[k] = &rows_[k * points];
  const std::vector<const double*> columns = columns_at(block, place, storage_);
  evaluator_.bind(columns, points);
  evaluator_.run(slots_, {.columns = outputs_});

  const double* weighted = outputs_[0];
  const double* response = columns[plan_.task.response];
  const auto is_used = [&](std::size_t row) {
    return std::isfinite(weighted[row]) && response[row] < 1e300 &&
           (!plan_.prepared->noise.weights || columns[plan_.task.errors][row] != 0);
  };
  FitQuality quality;
  double cost = 0;
  double differences = 0;
  double misfit = 0;
  double total = 0;
  double previous = 0;
  for (std::size_t row = 0; row < points; ++row) {
    if (!is_used(row)) continue;
    ++quality.rows;
    cost += weighted[row] * weighted[row];
    differences += (weighted[row] - previous) * (weighted[row] - previous);
    previous = weighted[row];
    misfit += outputs_[1][row] * outputs_[1][row];
    total += response[row];
  }
  const auto squares_about = [&](const double* values, double centre) {
    double sum = 0;
    for (std::size_t row = 0; row < points; ++row)
      sum += is_used(row) ? (values[row] - centre) * (values[row] - centre) : 0;
    return sum;
  };
  const double freedom = quality.rows - static_cast<double>(point.size());
  quality.variance = cost / freedom;
  quality.unexplained = misfit / squares_about(response, total / quality.rows);
  quality.roughness = differences / (2 * cost);
  quality.weakest_term = freedom * (1 / quality.unexplained - 1);
  for (std::size_t k = 2; k < outputs_.size(); ++k) {
    quality.weakest_term =
        std::min(quality.weakest_term, squares_about(outputs_[k], 0) / quality.variance);
  }
  return quality;
}

bool Examples::Example::has_misled(const BlockTask& task, std::span<const double> end) const {
  for (std::size_t i = 0; i < end.size(); ++i) {
    const bool on_bound = end[i] == task.lower[i] || end[i] == task.upper[i];
    if (on_bound && end[i] != point[i]) return true;
    if (task.linearity[i] == Linearity::none && point[i] > 0 && end[i] < 0) return true;
  }
  return false;
}

void Examples::add(std::span<const double> curve, Example example) {
  const double mean = mean_of(curve);
  double length = 0;
  for (const double value : curve) length = std::hypot(length, centred(value, mean));
  shapes_.resize(curve.size());
  for (std::size_t row = 0; row < curve.size(); ++row)
    shapes_[row][size()] = centred(curve[row], mean) / length;
  examples_.push_back(std::move(example));
}

const Examples::Example& Examples::nearest(std::span<const double> curve) const {
  const double mean = mean_of(curve);
  std::array<double, capacity> scores = {};
  for (std::size_t row = 0; row < curve.size(); ++row) {
    const double value = centred(curve[row], mean);
    for (std::size_t k = 0; k < capacity; ++k) scores[k] += value * shapes_[row][k];
  }
  return examples_[std::max_element(scores.begin(), scores.begin() + size()) - scores.begin()];
}

}  // namespace talweg::batch
