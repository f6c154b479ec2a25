// Adaptive integration of a function that changes a little from one call to the next.
#include "problem/noise/quadrature.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "linalg/vectors.hpp"
#include "talweg/result.hpp"

namespace talweg {
namespace {

constexpr std::size_t panel_points = 17;

// On the interval from 0 to 1.
struct PanelRule {
  std::array<double, panel_points> nodes;
  std::array<double, panel_points> weights;
  /// The weights, less those of the rule on every other node.
  std::array<double, panel_points> differences;
};

// Of node k, in the Clenshaw-Curtis rule with an even number of intervals.
double clenshaw_curtis_weight(std::size_t k, std::size_t intervals) {
  const double angle = std::numbers::pi * static_cast<double>(k) / static_cast<double>(intervals);
  double sum = 1;
  for (std::size_t j = 2; j <= intervals; j += 2) {
    const auto order = static_cast<double>(j);
    sum -= (j == intervals ? 1 : 2) * std::cos(order * angle) / (order * order - 1);
  }
  return sum / static_cast<double>(k == 0 || k == intervals ? 2 * intervals : intervals);
}

const PanelRule& panel_rule() {
  static const PanelRule rule = [] {
    constexpr std::size_t intervals = panel_points - 1;
    PanelRule made = {};
    for (std::size_t k = 0; k < panel_points; ++k) {
      made.nodes[k] = (1 - std::cos(std::numbers::pi * static_cast<double>(k) / intervals)) / 2;
      made.weights[k] = made.differences[k] = clenshaw_curtis_weight(k, intervals);
      if (k % 2 == 0) made.differences[k] -= clenshaw_curtis_weight(k / 2, intervals / 2);
    }
    return made;
  }();
  return rule;
}

// A few units in the last place of a panel's ends.
double rounding_of(double lower, double upper) {
  return 2 * linalg::epsilon * std::max(std::abs(lower), std::abs(upper));
}

}  // namespace

Quadrature::Quadrature(std::vector<double> edges, std::vector<char> controlled)
    : first_edges_(std::move(edges)), controlled_(std::move(controlled)) {}

bool Quadrature::adapt(const Integrand& integrand, std::span<const double> breaks) {
  // This is the coarse rule's error. For a smooth function the fine rule's is near its square.
  constexpr double tolerance = 1e-9;
  // What may be left where rounding, or noise in the function, ends the halving.
  constexpr double most_error = 1e-5;
  constexpr std::size_t most_panels = 2000;
  constexpr double narrowest_panel = 16;  // Times the rounding of its ends.
  const bool afresh = kept_edges_.empty() || kept_edges_.size() > most_kept_;
  if (afresh) kept_edges_ = first_edges_;
  while (true) {
    place_nodes(breaks);
    integrand(nodes_, table_);
    const double worst = measure_errors();
    if (std::isnan(worst)) return false;
    const std::size_t before = kept_edges_.size();
    for (std::size_t k = 0; k < errors_.size() && before < most_panels; ++k) {
      const double width = edges_[k + 1] - edges_[k];
      if (errors_[k] > tolerance && width > narrowest_panel * rounding_of(edges_[k], edges_[k + 1]))
        kept_edges_.push_back(edges_[k] + width / 2);
    }
    if (afresh) most_kept_ = 2 * kept_edges_.size();
    if (kept_edges_.size() == before) return worst <= most_error;
    std::ranges::sort(kept_edges_);
  }
}

// The end nodes lie just inside, so that each panel sees its own side of a jump or a pole.
void Quadrature::place_nodes(std::span<const double> breaks) {
  constexpr double inset_share = 1e-13;
  edges_ = kept_edges_;
  for (const double place : breaks) {
    if (!(place > edges_.front() && place < edges_.back())) continue;
    const auto above = std::ranges::lower_bound(edges_, place);
    if (std::min(*above - place, place - above[-1]) > 4 * rounding_of(above[-1], *above))
      edges_.insert(above, place);
  }
  const PanelRule& rule = panel_rule();
  errors_.assign(edges_.size() - 1, 0.0);
  nodes_.resize(errors_.size() * panel_points);
  weights_.resize(nodes_.size());
  table_.resize(nodes_.size() * controlled_.size());
  for (std::size_t panel = 0; panel < errors_.size(); ++panel) {
    const double lower = edges_[panel];
    const double upper = edges_[panel + 1];
    const std::size_t first = panel * panel_points;
    for (std::size_t k = 0; k < panel_points; ++k) {
      nodes_[first + k] = lower + (upper - lower) * rule.nodes[k];
      weights_[first + k] = (upper - lower) * rule.weights[k];
    }
    const double inset = std::max(inset_share * (upper - lower), rounding_of(lower, upper));
    nodes_[first] = lower + inset;
    nodes_[first + panel_points - 1] = upper - inset;
  }
}

// Returns the largest, or NaN if a function is not finite.
double Quadrature::measure_errors() {
  const PanelRule& rule = panel_rule();
  for (std::size_t k = 0; k < controlled_.size(); ++k) {
    if (controlled_[k] == 0) continue;
    const std::span<const double> values = column(k);
    const double whole =
        std::transform_reduce(values.begin(), values.end(), weights_.begin(), 0.0, std::plus(),
                              [](double value, double weight) { return std::abs(value) * weight; });
    if (!std::isfinite(whole)) return unknown;
    for (std::size_t panel = 0; panel < errors_.size() && whole > 0; ++panel) {
      const double difference = linalg::dot(rule.differences, values.subspan(panel * panel_points));
      errors_[panel] = std::max(errors_[panel],
                                std::abs(difference) * (edges_[panel + 1] - edges_[panel]) / whole);
    }
  }
  return std::ranges::max(errors_);
}

}  // namespace talweg
