// The curves from which baselines are made.
#include "fit/peaks/basis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/parser.hpp"

namespace talweg::peak_search {
namespace {

// The shortest text for a number that is within a thousandth of `scale` of the value.
std::string tidy(double value, double scale) {
  const double unit = std::pow(10.0, std::floor(std::log10(scale)) - 3);
  return fmt::format("{:.15g}", std::round(value / unit) * unit + 0.0);
}

std::vector<std::string> power_formulas(std::size_t degree, Interval ends,
                                        std::string_view variable) {
  const double half = (ends.upper - ends.lower) / 2;
  const double middle = ends.lower + half;
  const std::string scaled = fmt::format("({} {} {})/{}", variable, middle < 0 ? '+' : '-',
                                         tidy(std::abs(middle), half), tidy(half, half));
  std::vector<std::string> formulas = {"1", scaled};
  for (std::size_t power = 2; power <= degree; ++power)
    formulas.push_back(fmt::format("({})^{}", scaled, power));
  formulas.resize(degree + 1);
  return formulas;
}

std::vector<std::string> spline_formulas(std::size_t intervals, Interval ends,
                                         std::string_view variable) {
  // The knots are rounded outwards, so that the curves add up to 1 over all the data.
  const double exact = (ends.upper - ends.lower) / static_cast<double>(intervals);
  const double spacing = *to_number(tidy(1.004 * exact, exact));
  const double first = *to_number(tidy(ends.lower - 0.002 * exact, exact));
  std::vector<std::string> formulas;
  formulas.reserve(intervals + 3);
  for (std::size_t k = 0; k < intervals + 3; ++k) {
    formulas.push_back(fmt::format("bspline({}, {}, {})", variable,
                                   tidy(first + (static_cast<double>(k) - 1) * spacing, exact),
                                   spacing));
  }
  return formulas;
}

// A spline could sink far below the data and have wide peaks make up the difference. Its
// coefficients stay near the data: within what a curve that spans their range could need.
void keep_near_data(const Spectrum& spectrum, PeakDirection direction, Basis& spline) {
  const auto [lowest, highest] = std::ranges::minmax(spectrum.y);
  const auto intervals = static_cast<double>(spline.size() - 3);
  for (BasisCurve& curve : spline) {
    const bool outside = &curve == &spline.front() || &curve == &spline.back();
    const double share = outside ? 0.03 + 1.5 / intervals + 8 / (intervals * intervals)
                                 : 0.03 + 4 / (intervals * intervals);
    const double margin = share * (highest - lowest) + spectrum.least_noise;
    if (direction != PeakDirection::down) curve.limits.lower = lowest - margin;
    if (direction != PeakDirection::up) curve.limits.upper = highest + margin;
  }
}

}  // namespace

std::vector<std::string> basis_formulas(const Baseline& baseline, Interval ends,
                                        std::string_view variable) {
  if (baseline.kind == Baseline::none) return {};
  if (baseline.kind == Baseline::spline) return spline_formulas(baseline.order, ends, variable);
  return power_formulas(baseline.kind == Baseline::shirley ? 0 : baseline.order, ends, variable);
}

Basis make_basis(const Baseline& baseline, Interval ends, const Spectrum& spectrum,
                 PeakDirection direction) {
  const std::array<std::string, 1> names = {"x"};
  Basis basis;
  for (const std::string& formula : basis_formulas(baseline, ends, "x")) {
    Graph graph;
    const NodeId root = parse_expression(graph, formula, names, std::array{graph.column(0)});
    const std::vector<double> values =
        evaluate_rows(graph, root, {}, std::array{spectrum.x.data()}, spectrum.size());
    RowRange rows = spectrum.all();
    while (rows.size() > 0 && values[rows.first] == 0) ++rows.first;
    while (rows.size() > 0 && values[rows.end - 1] == 0) --rows.end;
    const std::span<const double> kept = rows.of(values);
    basis.push_back({rows, {kept.begin(), kept.end()}});
  }
  if (baseline.kind == Baseline::spline) keep_near_data(spectrum, direction, basis);
  return basis;
}

Basis local_basis(const Spectrum& spectrum, RowRange rows, std::size_t count) {
  Basis basis = {{rows, std::vector(rows.size(), 1.0)}, {rows}};
  const double middle = spectrum.x[rows.first + rows.size() / 2];
  for (const double x : rows.of(spectrum.x)) basis[1].values.push_back(x - middle);
  basis.resize(count);
  return basis;
}

}  // namespace talweg::peak_search
