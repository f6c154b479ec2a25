// Shirley's and Tougaard's integrals over the data, kept as splines so that a formula can hold
// them.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "peaks/refine.hpp"

namespace talweg::peak_search {
namespace {

// The mean of y over a few rows at the lower end of x, and at the upper.
std::pair<double, double> end_levels(const std::vector<double>& y) {
  const auto count = std::clamp<std::ptrdiff_t>(std::ssize(y) / 25, 1, 10);
  return {std::reduce(y.begin(), y.begin() + count) / static_cast<double>(count),
          std::reduce(y.end() - count, y.end()) / static_cast<double>(count)};
}

// From 0 to 1, in proportion to the area between the data and the background so far.
std::vector<double> shirley_profile(const Spectrum& spectrum, double first, double last) {
  constexpr int iterations = 30;
  std::vector<double> profile(spectrum.size(), last > first ? 0 : 1);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    std::vector<double> area(profile.size());
    const auto above = [&](std::size_t row) {
      return spectrum.y[row] - std::lerp(first, last, profile[row]);
    };
    for (std::size_t row = 1; row < area.size(); ++row) {
      area[row] = area[row - 1] + std::midpoint(above(row - 1), above(row)) *
                                      (spectrum.x[row] - spectrum.x[row - 1]);
    }
    if (area.back() == 0) fail("a Shirley baseline needs a peak between the ends of the range");
    for (std::size_t row = 0; row < area.size(); ++row) profile[row] = area[row] / area.back();
  }
  return profile;
}

// The data above the lower end's level, convolved with the universal cross-section T/(C + T²)² for
// a loss of T electronvolts.
std::vector<double> tougaard_profile(const Spectrum& spectrum, double first, double last) {
  constexpr double universal_c = 1643;
  const std::vector<double>& x = spectrum.x;
  std::vector<double> profile(x.size());
  for (std::size_t source = 0; source < x.size(); ++source) {
    const double span =
        x[std::min(source + 1, x.size() - 1)] - x[std::max<std::size_t>(source, 1) - 1];
    const double area = (spectrum.y[source] - std::min(first, last)) * span / 2;
    for (std::size_t row = 0; row < x.size(); ++row) {
      const double loss = std::max((last > first ? 1 : -1) * (x[row] - x[source]), 0.0);
      profile[row] += area * loss / std::pow(universal_c + loss * loss, 2);
    }
  }
  return profile;
}

}  // namespace

BaselineForm inelastic_background(Baseline::Kind kind, Interval ends, const Spectrum& spectrum) {
  constexpr std::size_t most_rows = 1000;
  const Spectrum rows = spectrum.binned(spectrum.size() / most_rows + 1);
  const auto [first, last] = end_levels(rows.y);
  const bool tougaard = kind == Baseline::tougaard;
  std::vector<double> target = (tougaard ? tougaard_profile : shirley_profile)(rows, first, last);
  std::ranges::transform(target, rows.precision, target.begin(), std::multiplies());
  // A Shirley step is as sharp as the peaks, and Tougaard's curve is one integral smoother.
  const std::size_t intervals = std::clamp<std::size_t>(rows.size() / 4, 1, tougaard ? 32 : 64);
  const Basis splines = even_splines(ends, intervals, rows);
  BaselineForm form = {{kind}};
  form.profile = refine({rows, Family(), splines, rows.all(), target}, {}, {}, {2, 0}).coefficients;
  for (double& coefficient : form.profile)
    coefficient = to_number(fmt::format("{:.6g}", coefficient)).value_or(0);
  if (kind == Baseline::anchored_shirley) form.held = {first, last - first};
  return form;
}

}  // namespace talweg::peak_search
