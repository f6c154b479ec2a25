// Measuring peaks on their own curves. Errors follow from the fit's covariance, to first order.
#include <algorithm>
#include <cmath>
#include <map>

#include "eval/evaluator.hpp"
#include "peaks/formula.hpp"

namespace talweg::peak_search {
namespace {

enum Measure : std::size_t { mode, top, breadth, area, measure_count };
using Measures = std::array<double, measure_count>;

// Where `holds` stops being true, between a point where it is and one where it is not.
template <class Test>
double boundary(double inside, double outside, const Test& holds) {
  for (int halving = 0; halving < 56; ++halving) {
    const double middle = (inside + outside) / 2;
    (holds(middle) ? inside : outside) = middle;
  }
  return inside;
}

// A peak whose first two arguments are 1 and 0.
class UnitPeak {
 public:
  explicit UnitPeak(PeakShape shape)
      : family_{.shape = shape}, evaluator_(family_.compiled().linearize, columns_, 1) {}

  Measures measure(const Line& line) {
    line_ = line;
    Measures found = {0, 1, std::abs(line[width]), whole_area()};
    const double far =
        2 * (std::abs(line[width]) + std::abs(line[facts_.pure_limits ? width : extra]));
    if (facts_.symmetry != ShapeFacts::symmetric) {
      found[mode] = boundary(
          -far, far, [&](double x) { return at(x)[1 + center] <= 0 && (x < 0 || at(x)[0] > 0); });
      found[top] = at(found[mode])[0];
    }
    if (facts_.parameters[width] != "fwhm") {
      const auto above_half = [&](double x) { return at(x)[0] > found[top] / 2; };
      found[breadth] =
          boundary(found[mode], far, above_half) - boundary(found[mode], -far, above_half);
    }
    return found;
  }

  // By a one-sided difference of second order, since a width may be at its bound of 0.
  Measures slope(const Line& line, const Measures& here, Slot slot) {
    const double scale = facts_.pure_limits && slot == extra ? 1 : line[width];
    const double step =
        std::copysign(1e-4 * std::max(std::abs(scale), std::abs(line[slot])), line[slot]);
    Measures slopes = {};
    for (const auto& [steps, weight] : {std::pair(1, 2.0), std::pair(2, -0.5)}) {
      Line moved = line;
      moved[slot] += steps * step;
      const Measures there = measure(moved);
      for (std::size_t k = 0; k < measure_count; ++k)
        slopes[k] += weight * (there[k] - here[k]) / step;
    }
    return slopes;
  }

 private:
  // The value, and then its derivatives by the slots.
  std::array<double, slot_count> at(double x) {
    row_[0] = x;
    std::array<double, slot_count> values = {};
    std::array<double*, slot_count> outputs;
    for (std::size_t k = 0; k < slot_count; ++k) outputs[k] = &values[k];
    evaluator_.run(line_, {.columns = outputs});
    return values;
  }

  [[nodiscard]] double whole_area() const {
    const std::array<Expr, 3> arguments = {1, line_[width], line_[extra]};
    Graph graph;
    return graph[traced::call(std::string(facts_.function) + "_area",
                              std::span(arguments).first(facts_.size() - 1))
                     .node_in(graph)]
        .value;
  }

  Family family_;
  const ShapeFacts& facts_ = facts_of(family_.shape);
  Line line_ = {};
  std::array<double, 3> row_ = {0, 1, 0};
  std::array<const double*, 3> columns_ = {&row_[0], &row_[1], &row_[2]};
  Evaluator evaluator_;
};

// A quantity's derivatives, by the names of parameters.
using Gradient = std::map<std::string, double>;

Estimate propagate(std::string name, double value, Gradient gradient, const FitResult& result) {
  std::erase_if(gradient, [](const auto& entry) { return entry.second == 0; });
  Estimate estimate = {.name = std::move(name), .value = value, .role = Role::derived};
  const auto index_of = [&](const std::string& of) {
    return &result[of] - result.parameters.data();
  };
  double variance = 0;
  for (const auto& [first, first_slope] : gradient) {
    for (const auto& [second, second_slope] : gradient) {
      variance += first_slope * second_slope *
                  result.covariance[index_of(first) * result.parameters.size() + index_of(second)];
    }
    if (gradient.size() == 1 && result[first].value == value)
      estimate.interval = result[first].interval;
  }
  if (variance != 0) estimate.error = std::sqrt(variance);
  return estimate;
}

Peak measure_peak(PeakShape shape, const PeakTerm& term, const FitResult& result) {
  const ShapeFacts& facts = facts_of(shape);
  const double scale = result[term.names[height]].value;
  const double position = result[term.names[center]].value;
  Line line = {1, 0};
  for (std::size_t slot = width; slot < facts.size(); ++slot)
    line[slot] = result[term.names[slot]].value;

  UnitPeak unit(shape);
  const Measures found = unit.measure(line);
  std::array<Gradient, measure_count> gradients;
  gradients[mode][term.names[center]] = 1;
  for (const Measure scaled : {top, area}) gradients[scaled][term.names[height]] = found[scaled];
  Peak peak = {.formula = term.call(facts.function, "x")};
  for (std::size_t slot = width; slot < facts.size(); ++slot) {
    const Measures slopes = unit.slope(line, found, static_cast<Slot>(slot));
    for (std::size_t k = 0; k < measure_count; ++k)
      gradients[k][term.names[slot]] = (k == top || k == area ? scale : 1) * slopes[k];
    if (facts.parameters[slot] == "fwhm") continue;
    peak.details.emplace_back(result[term.names[slot]]).name = facts.parameters[slot];
  }
  peak.center = propagate("center", position + found[mode], gradients[mode], result);
  peak.height = propagate("height", scale * found[top], gradients[top], result);
  peak.fwhm = propagate("fwhm", found[breadth], gradients[breadth], result);
  peak.area = propagate("area", scale * found[area], gradients[area], result);
  return peak;
}

}  // namespace

double top_position(PeakShape shape, const Line& line) {
  if (facts_of(shape).symmetry == ShapeFacts::symmetric) return line[center];
  return line[center] + UnitPeak(shape).measure({1, 0, line[width], line[extra]})[mode];
}

std::vector<Peak> measure_peaks(PeakShape shape, std::span<const PeakTerm> terms,
                                const FitResult& result) {
  std::vector<Peak> peaks;
  for (const PeakTerm& term : terms) peaks.push_back(measure_peak(shape, term, result));
  return peaks;
}

}  // namespace talweg::peak_search
