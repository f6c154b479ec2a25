// Interpolating tails from nodes to rows, and the transpose of that.
#include "peaks/tails.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "linalg/dense.hpp"

namespace talweg::peak_search {
namespace {

constexpr std::size_t node_count = 8;
using Powers = std::array<double, node_count>;

double node(std::size_t k) {
  return -std::cos(std::numbers::pi * (static_cast<double>(k) + 0.5) / node_count);
}

// For each node, the coefficients of the polynomial that is 1 there and 0 at the others.
const linalg::Matrix& lagrange_polynomials() {
  static const linalg::Matrix inverse = [] {
    linalg::Matrix powers(node_count, node_count);
    for (std::size_t k = 0; k < powers.values.size(); ++k)
      powers.values[k] = std::pow(node(k / node_count), k % node_count);
    return linalg::row_space_of(powers, 0).inverse;
  }();
  return inverse;
}

double inverse_radius(const Panel& panel) { return panel.radius > 0 ? 1 / panel.radius : 0; }

}  // namespace

PanelRange panels_near(const Family& family, const Line& line, std::span<const Panel> panels) {
  const Interval core = family.core(line);
  const Interval top = family.around(line, 0);
  // The polynomial needs a panel's own width between it and the line.
  const double radii = family.has_tails() ? 3 : 0;
  const auto is_near = [&](const Panel& panel) {
    const auto meets = [&](Interval span, double radius) {
      return span.lower <= panel.middle + radius && span.upper >= panel.middle - radius;
    };
    return meets(core, panel.radius) || meets(top, radii * panel.radius);
  };
  PanelRange near = {0, panels.size()};
  while (near.size() > 0 && !is_near(panels[near.first])) ++near.first;
  while (near.size() > 0 && !is_near(panels[near.end - 1])) --near.end;
  return near;
}

Tails::Tails(const Family& family, const Spectrum& spectrum, std::span<const Panel> panels)
    : programs_(family.compiled()),
      spectrum_(spectrum),
      panels_(panels),
      adder_(programs_.add),
      projector_(programs_.project),
      ones_(panels.size() * node_count, 1),
      misfits_(ones_) {
  Powers nodes;
  for (std::size_t k = 0; k < node_count; ++k) nodes[k] = node(k);
  x_.reserve(ones_.size());
  for (const Panel& panel : panels) {
    for (const double at : nodes) x_.push_back(panel.middle + panel.radius * at);
  }
}

void Tails::run(Evaluator& evaluator, const Line& line, PanelRange near, std::span<double> weights,
                std::span<double> values) {
  const std::span<double> masked =
      weights.subspan(near.first * node_count, near.size() * node_count);
  saved_.assign(masked.begin(), masked.end());
  std::ranges::fill(masked, 0);
  double* const sums = sums_.data();
  const std::array<const double*, 3> columns = {x_.data(), weights.data(), sums};
  evaluator.bind(columns, x_.size());
  evaluator.run(line, {.values = values, .columns = {&sums, 1}});
  linalg::copy(saved_, masked);
}

void Tails::sum(std::span<const Line> lines, std::span<const PanelRange> near) {
  sums_.assign(x_.size(), 0);
  for (std::size_t k = 0; k < lines.size(); ++k) run(adder_, lines[k], near[k], ones_, {});
}

void Tails::add_to(std::size_t panel, std::span<double> misfit) const {
  Powers terms = {};
  lagrange_polynomials().add_rows(std::span(sums_).subspan(panel * node_count, node_count), terms);
  const auto [rows, middle, radius] = panels_[panel];
  const double scale = inverse_radius(panels_[panel]);
  const std::span<const double> x = rows.of(spectrum_.x);
  const std::span<const double> precision = rows.of(spectrum_.precision);
  for (std::size_t row = 0; row < x.size(); ++row) {
    const double at = (x[row] - middle) * scale;
    double total = 0;
#pragma GCC unroll 8
    for (std::size_t k = 1; k <= node_count; ++k) total = total * at + terms[node_count - k];
    misfit[row] += precision[row] * total;
  }
}

void Tails::take(std::size_t panel, std::span<const double> misfit) {
  const auto [rows, middle, radius] = panels_[panel];
  const double scale = inverse_radius(panels_[panel]);
  Powers moments = {};
  for (std::size_t row = rows.first; row < rows.end; ++row) {
    const double at = (spectrum_.x[row] - middle) * scale;
    double term = spectrum_.precision[row] * misfit[row - rows.first];
#pragma GCC unroll 8
    for (double& moment : moments) {
      moment += term;
      term *= at;
    }
  }
  lagrange_polynomials().times(moments,
                               std::span(misfits_).subspan(panel * node_count, node_count));
}

Line Tails::gradient(const Line& line, PanelRange near) {
  const std::vector<Slot>& slots = programs_.slots;
  Line sums = {};
  run(projector_, line, near, misfits_, std::span(sums).first(slots.size()));
  Line total = {};
  for (std::size_t j = 0; j < slots.size(); ++j) total[slots[j]] = sums[j];
  return total;
}

}  // namespace talweg::peak_search
