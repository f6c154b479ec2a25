// The curves from which baselines are made.
#include "peaks/basis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "linalg/vector_kernels.hpp"
#include "talweg/curves.hpp"

namespace talweg::peak_search {
namespace {

// The number with the shortest text that is within `scale`/10^digits of the value.
double rounded(double value, double scale, int digits = 3) {
  const double unit = std::pow(10.0, std::floor(std::log10(scale)) - digits);
  return *to_number(fmt::format("{:.15g}", std::round(value / unit) * unit + 0.0));
}

// A polynomial is one in (x - origin)/unit, and a spline's knots are at origin + k·unit.
struct Axis {
  double origin;
  double unit;
};

Axis axis_of(const Baseline& baseline, Interval ends) {
  if (baseline.kind != Baseline::spline) {
    const double half = (ends.upper - ends.lower) / 2;
    return {rounded(ends.lower + half, half), rounded(half, half)};
  }
  // The knots are rounded outwards, so that the curves add up to 1 over all the data.
  const double exact = (ends.upper - ends.lower) / static_cast<double>(baseline.order);
  return {rounded(ends.lower - 0.002 * exact, exact), rounded(1.004 * exact, exact)};
}

double knot(Axis axis, std::size_t curve) {
  return rounded(axis.origin + (static_cast<double>(curve) - 1) * axis.unit, axis.unit, 4);
}

Basis powers(const Spectrum& spectrum, RowRange rows, Axis axis, std::size_t count) {
  const std::span<const double> precision = rows.of(spectrum.precision);
  Basis basis(count, {rows, {precision.begin(), precision.end()}});
  const double scale = 1 / axis.unit;
  for (std::size_t power = 1; power < count; ++power) {
    std::ranges::transform(
        basis[power - 1].values, rows.of(spectrum.x), basis[power].values.begin(),
        [&](double lower, double x) { return lower * (x - axis.origin) * scale; });
  }
  return basis;
}

Basis splines(const Spectrum& spectrum, Axis axis, std::size_t count) {
  static const Program program = [] {
    Graph graph;
    const Expr curve = bspline(Expr(graph, graph.column(0)), Expr(graph, graph.parameter(0)),
                               Expr(graph, graph.parameter(1)));
    return compile(graph, {.columns = {{(curve * Expr(graph, graph.column(1))).node_in(graph)}}});
  }();
  Evaluator evaluator(program);
  Basis basis;
  for (std::size_t k = 0; k < count; ++k) {
    const double center = knot(axis, k);
    const RowRange rows = spectrum.rows_in({center - 2 * axis.unit, center + 2 * axis.unit});
    double* values =
        basis.emplace_back(BasisCurve{rows, std::vector<double>(rows.size())}).values.data();
    const std::array columns = {rows.of(spectrum.x).data(), rows.of(spectrum.precision).data()};
    evaluator.bind(columns, rows.size());
    evaluator.run(std::array{center, axis.unit}, {.columns = {&values, 1}});
  }
  return basis;
}

// A spline could sink far below the data and have wide peaks make up the difference. Its
// coefficients stay near the data: within what a curve that spans their range could need.
void keep_near_data(const Spectrum& spectrum, PeakDirection direction, Basis& spline) {
  constexpr double least_share = 0.03;
  const auto intervals = static_cast<double>(spline.size() - 3);
  for (BasisCurve& curve : spline) {
    const bool outside = &curve == &spline.front() || &curve == &spline.back();
    const double share = (outside ? 1.5 + 8 / intervals : 4 / intervals) / intervals;
    curve.limits = near_data(spectrum, direction, least_share + share);
  }
}

}  // namespace

Interval near_data(const Spectrum& spectrum, PeakDirection direction, double share) {
  const auto [lowest, highest] = spectrum.y_range;
  const double margin = share * (highest - lowest) + spectrum.least_noise;
  return {direction == PeakDirection::down ? -infinity : lowest - margin,
          direction == PeakDirection::up ? infinity : highest + margin};
}

Flank flank_of(const Family& family, Line line) {
  const double fwhm = family.rough_fwhm(line);
  line[height] = 1;
  for (const Slot slot : {center, width, extra}) {
    const bool share = slot == extra && family.shape == PeakShape::pseudo_voigt;
    line[slot] = rounded(line[slot], share ? 1 : fwhm, 6);
  }
  return {family.shape, line};
}

std::size_t curve_count(const Baseline& baseline) {
  if (baseline.kind == Baseline::spline) return std::max<std::size_t>(baseline.order, 1) + 3;
  if (baseline.kind == Baseline::polynomial) return baseline.order + 1;
  return baseline.kind == Baseline::shirley ? 1 : 0;
}

std::vector<std::string> basis_formulas(const Baseline& baseline, std::span<const Flank> flanks,
                                        Interval ends, std::string_view variable) {
  const Axis axis = axis_of(baseline, ends);
  const std::string scaled = fmt::format("({} {} {})/{}", variable, axis.origin < 0 ? '+' : '-',
                                         std::abs(axis.origin), axis.unit);
  std::vector<std::string> formulas;
  for (std::size_t k = 0; k < curve_count(baseline); ++k) {
    if (baseline.kind == Baseline::spline) {
      formulas.push_back(fmt::format("bspline({}, {}, {})", variable, knot(axis, k), axis.unit));
    } else {
      formulas.push_back(k == 0 ? "1" : k == 1 ? scaled : fmt::format("({})^{}", scaled, k));
    }
  }
  for (const auto& [shape, line] : flanks) {
    const ShapeFacts& facts = facts_of(shape);
    formulas.push_back(fmt::format("{}({}, {})", facts.function, variable,
                                   fmt::join(std::span(line).first(facts.size()), ", ")));
  }
  return formulas;
}

Basis make_basis(const Baseline& baseline, std::span<const Flank> flanks, Interval ends,
                 const Spectrum& spectrum, PeakDirection direction) {
  const Axis axis = axis_of(baseline, ends);
  Basis basis;
  if (baseline.kind == Baseline::spline) {
    basis = splines(spectrum, axis, curve_count(baseline));
    keep_near_data(spectrum, direction, basis);
  } else {
    basis = powers(spectrum, spectrum.all(), axis, curve_count(baseline));
  }
  for (const auto& [shape, line] : flanks) {
    BasisCurve& curve =
        basis.emplace_back(BasisCurve{spectrum.all(), std::vector<double>(spectrum.size())});
    add_lines({.shape = shape}, {&line, 1}, 1, spectrum, curve.rows, curve.values);
  }
  return basis;
}

Basis local_basis(const Spectrum& spectrum, RowRange rows, std::size_t count) {
  return powers(spectrum, rows, {spectrum.x[rows.first + rows.size() / 2], 1}, count);
}

void add_multiple(std::span<const double> values, double factor, double* total) {
  linalg::vector_kernels().move_along(total, factor, values.data(), total, values.size());
}

}  // namespace talweg::peak_search
