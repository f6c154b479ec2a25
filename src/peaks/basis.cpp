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

Axis polynomial_axis(Interval ends) {
  const double half = (ends.upper - ends.lower) / 2;
  return {rounded(ends.lower + half, half), rounded(half, half)};
}

// The knots are rounded outwards, so that the curves add up to 1 over all the data.
Axis spline_axis(Interval ends, std::size_t intervals) {
  const double exact = (ends.upper - ends.lower) / static_cast<double>(intervals);
  return {rounded(ends.lower - 0.002 * exact, exact), rounded(1.004 * exact, exact)};
}

double knot(Axis axis, std::ptrdiff_t curve) {
  return axis.origin + static_cast<double>(curve - 1) * axis.unit;
}

std::string even_spline_formula(Axis axis, std::size_t curve, std::string_view variable) {
  return fmt::format("bspline({}, {}, {})", variable,
                     rounded(knot(axis, static_cast<std::ptrdiff_t>(curve)), axis.unit, 4),
                     axis.unit);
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

// The cubic B-spline on each run of five knots.
Basis splines_on(std::span<const double> knots, const Spectrum& spectrum) {
  static const Program program = [] {
    Graph graph;
    const auto at = [&](std::size_t k) { return Expr(graph, graph.parameter(k)); };
    const Expr curve = bspline_on(Expr(graph, graph.column(0)), at(0), at(1), at(2), at(3), at(4));
    return compile(graph, {.columns = {{(curve * Expr(graph, graph.column(1))).node_in(graph)}}});
  }();
  Evaluator evaluator(program);
  Basis basis;
  for (std::size_t k = 0; k + 4 < knots.size(); ++k) {
    const RowRange rows = spectrum.rows_in({knots[k], knots[k + 4]});
    double* values =
        basis.emplace_back(BasisCurve{rows, std::vector<double>(rows.size())}).values.data();
    const std::array columns = {rows.of(spectrum.x).data(), rows.of(spectrum.precision).data()};
    evaluator.bind(columns, rows.size());
    evaluator.run(knots.subspan(k, 5), {.columns = {&values, 1}});
  }
  return basis;
}

// A spline could sink far below the data and have wide peaks make up the difference. Its
// coefficients stay near the data: within what a curve that spans their range could need.
void keep_near_data(const BaselineForm& form, const Spectrum& spectrum, PeakDirection direction,
                    Basis& spline) {
  constexpr double least_share = 0.14;
  const auto intervals = static_cast<double>(spline.size() - 3);
  for (std::size_t k = 0; k < spline.size(); ++k) {
    const bool outside = k == 0 || k + 1 == spline.size();
    const double share =
        form.knots.empty()
            ? (outside ? 1.5 + 8 / intervals : 4 / intervals) / intervals
            : std::pow((form.knots[k + 4] - form.knots[k]) / spectrum.extent(), 2) / 2;
    spline[k].limits = near_data(spectrum, direction, least_share + share);
  }
}

}  // namespace

Interval near_data(const Spectrum& spectrum, PeakDirection direction, double share) {
  const auto [lowest, highest] = spectrum.y_range;
  const double margin = share * (highest - lowest) + spectrum.least_noise;
  return {direction == PeakDirection::down ? -infinity : lowest - margin,
          direction == PeakDirection::up ? infinity : highest + margin};
}

double even_knot(Interval ends, std::size_t intervals, std::ptrdiff_t curve) {
  const Axis axis = spline_axis(ends, intervals);
  return rounded(knot(axis, curve), axis.unit, 4);
}

Basis even_splines(Interval ends, std::size_t intervals, const Spectrum& spectrum) {
  const Axis axis = spline_axis(ends, intervals);
  std::vector<double> knots(intervals + 7);
  for (std::ptrdiff_t k = 0; k < std::ssize(knots); ++k) knots[k] = knot(axis, k - 2);
  return splines_on(knots, spectrum);
}

std::size_t curve_count(const BaselineForm& baseline) {
  if (!baseline.profile.empty()) return 2;
  if (baseline.kind == Baseline::spline)
    return std::max(baseline.order, baseline.inner_knots().size() + 1) + 3;
  if (baseline.kind == Baseline::polynomial) return baseline.order + 1;
  return baseline.kind == Baseline::none ? 0 : 1;
}

std::vector<std::string> basis_formulas(const BaselineForm& baseline, Interval ends,
                                        std::string_view variable) {
  if (!baseline.profile.empty()) {
    const Axis axis = spline_axis(ends, baseline.profile.size() - 3);
    std::vector<std::string> terms;
    terms.reserve(baseline.profile.size());
    for (const double coefficient : baseline.profile) {
      terms.push_back(
          fmt::format("{}*{}", coefficient, even_spline_formula(axis, terms.size(), variable)));
    }
    return {"1", fmt::format("({})", fmt::join(terms, " + "))};
  }
  const auto [origin, unit] = polynomial_axis(ends);
  const std::string scaled =
      fmt::format("({} {} {})/{}", variable, origin < 0 ? '+' : '-', std::abs(origin), unit);
  std::vector<std::string> formulas;
  formulas.reserve(curve_count(baseline));
  for (std::size_t k = 0; k < curve_count(baseline); ++k) {
    if (!baseline.knots.empty()) {
      formulas.push_back(fmt::format("bspline_on({}, {})", variable,
                                     fmt::join(std::span(baseline.knots).subspan(k, 5), ", ")));
    } else if (baseline.kind == Baseline::spline) {
      formulas.push_back(
          even_spline_formula(spline_axis(ends, curve_count(baseline) - 3), k, variable));
    } else {
      formulas.push_back(k == 0 ? "1" : k == 1 ? scaled : fmt::format("({})^{}", scaled, k));
    }
  }
  return formulas;
}

Basis make_basis(const BaselineForm& baseline, Interval ends, const Spectrum& spectrum,
                 PeakDirection direction) {
  if (baseline.kind == Baseline::spline) {
    Basis basis = baseline.knots.empty() ? even_splines(ends, curve_count(baseline) - 3, spectrum)
                                         : splines_on(baseline.knots, spectrum);
    keep_near_data(baseline, spectrum, direction, basis);
    return basis;
  }
  Basis basis = powers(spectrum, spectrum.all(), polynomial_axis(ends), curve_count(baseline));
  if (baseline.profile.empty()) return basis;
  std::ranges::fill(basis[1].values, 0.0);
  const Basis parts = even_splines(ends, baseline.profile.size() - 3, spectrum);
  for (std::size_t k = 0; k < parts.size(); ++k)
    add_multiple(parts[k].values, baseline.profile[k],
                 basis[1].values.data() + parts[k].rows.first);
  return basis;
}

Basis local_basis(const Spectrum& spectrum, RowRange rows, std::size_t count) {
  return powers(spectrum, rows, {spectrum.x[rows.first + rows.size() / 2], 1}, count);
}

void add_multiple(std::span<const double> values, double factor, double* total) {
  linalg::vector_kernels().move_along(total, factor, values.data(), total, values.size());
}

}  // namespace talweg::peak_search
