// Inverse prediction. The interval is the set of x about the answer at which the prediction band
// holds the response, which for a straight line is Fieller's. All rows are solved side by side, so
// that each step is one pass of the predictor.
#include "fit/predict/inverse.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "fit/predict/predictor.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

using Note = InversePredictions::Note;
using RowFunction = std::function<std::vector<double>(std::span<const double> x)>;

// origin + scale·10^t, for t from `from` to `to`.
void add_decades(double origin, double scale, int from, int to, int per_decade,
                 std::vector<double>& x) {
  for (int step = from * per_decade; step <= to * per_decade; ++step)
    x.push_back(origin + scale * std::pow(10.0, static_cast<double>(step) / per_decade));
}

// Even steps in a range, ever longer ones away from it, and ever shorter ones towards zero, where
// the doses of a dilution series crowd.
void add_steps_around(Interval range, std::vector<double>& x) {
  constexpr int even_steps = 1000;
  constexpr int per_decade = 25;
  const double span = range.upper - range.lower;
  if (!std::isfinite(span)) return;
  for (int step = 0; step <= even_steps; ++step)
    x.push_back(std::lerp(range.lower, range.upper, static_cast<double>(step) / even_steps));
  add_decades(range.upper, span, -3, 12, per_decade, x);
  add_decades(range.lower, -span, -3, 12, per_decade, x);
  if (range.lower >= 0) add_decades(0, range.upper, -16, -1, per_decade, x);
  if (range.upper <= 0) add_decades(0, range.lower, -16, -1, per_decade, x);
}

std::vector<double> table_points(const std::optional<Interval>& fitted, Interval limits) {
  std::vector<double> x = {0, limits.lower, limits.upper};
  add_steps_around(limits, x);
  if (fitted) add_steps_around(*fitted, x);
  for (const double sign : {-1, 1}) {
    if (!fitted) add_decades(0, sign, -15, 15, 100, x);
  }
  std::erase_if(
      x, [&](double at) { return !(at >= limits.lower && at <= limits.upper) || std::isinf(at); });
  std::ranges::sort(x);
  // Between points that are all but equal, the curve's rounding would look like a turn.
  constexpr double least_gap = 1e-12;
  const auto are_close = [](double a, double b) { return b - a <= least_gap * std::abs(b); };
  x.erase(std::unique(x.begin(), x.end(), are_close), x.end());
  return x;
}

// Two values of x at which a function has opposite signs. One that is closed has them equal.
struct SignChange {
  double x = unknown;
  double value = 0;
  double other_x = x;
  double other_value = 0;
};

// Regula falsi in its Illinois form, with a bisection now and then in case of a jump.
void narrow(std::span<SignChange> crossings, const RowFunction& function, double idle_x) {
  constexpr int most_rounds = 200;
  constexpr int rounds_per_bisection = 8;
  constexpr double accuracy = 1e-13;
  std::vector<double> trials(crossings.size());
  std::vector<char> open(crossings.size());
  for (int round = 1; round <= most_rounds; ++round) {
    for (std::size_t row = 0; row < trials.size(); ++row) {
      const auto [x, value, other_x, other_value] = crossings[row];
      const double secant = value / (value - other_value);
      const bool bisects = round % rounds_per_bisection == 0 || !(secant > 0 && secant < 1);
      open[row] = static_cast<char>(value != 0 && std::abs(x - other_x) > accuracy * std::abs(x));
      trials[row] = open[row] != 0 ? std::lerp(x, other_x, bisects ? 0.5 : secant) : idle_x;
    }
    if (std::ranges::count(open, 1) == 0) return;
    const std::vector<double> values = function(trials);
    for (std::size_t row = 0; row < trials.size(); ++row) {
      if (open[row] == 0) continue;
      SignChange& at = crossings[row];
      const bool crossed = (values[row] > 0) != (at.value > 0);
      at = {trials[row], values[row], crossed ? at.x : at.other_x,
            crossed ? at.value : at.other_value / 2};
    }
  }
}

}  // namespace

// A result that was saved without its range is taken to have been fitted to positive x.
CurveInverter::CurveInverter(const FitResult& result, const InverseOptions& options)
    : result_(result),
      level_(options.level.value_or(result.level)),
      limits_(options.range.value_or(Interval())),
      fitted_(result.fitted_range.value_or(Interval{0, infinity})) {
  check_level(level_);
  if (limits_.lower > limits_.upper) std::swap(limits_.lower, limits_.upper);
  x_ = table_points(result.fitted_range, limits_);
  curve_ = result.predict(x_);
  find_stretches(options.range.has_value());
}

// Beyond the fitted rows, the curve is followed only as far as its first turn.
void CurveInverter::find_stretches(bool anywhere) {
  for (std::size_t first = 0, last = 0; first + 1 < x_.size(); first = std::max(last, first + 1)) {
    double direction = 0;
    for (last = first; last + 1 < x_.size(); ++last) {
      const double change = curve_[last + 1] - curve_[last];
      if (!std::isfinite(change) || change * direction < 0) break;
      if (change != 0) direction = std::copysign(1.0, change);
    }
    if (direction != 0 && (anywhere || (x_[first] < fitted_.upper && x_[last] > fitted_.lower)))
      stretches_.push_back({first, last});
  }
}

// The answer lies between `cell` and the next point. One among the fitted rows is preferred.
Note CurveInverter::choose_cell(double response, std::size_t& cell) const {
  std::size_t among = 0;
  std::size_t beyond = 0;
  for (const auto& [first, last] : stretches_) {
    const double sign = curve_[last] > curve_[first] ? 1 : -1;
    if (!(sign * response >= sign * curve_[first] && sign * response <= sign * curve_[last]))
      continue;
    const auto values = std::span(curve_).subspan(first + 1, last - first - 1);
    const auto next = std::ranges::partition_point(
        values, [&](double value) { return sign * value < sign * response; });
    const std::size_t found = first + static_cast<std::size_t>(next - values.begin());
    const bool is_among = x_[found + 1] > fitted_.lower && x_[found] < fitted_.upper;
    if (is_among || among == 0) cell = found;
    ++(is_among ? among : beyond);
  }
  if (among + beyond == 0) return Note::out_of_range;
  return (among > 0 ? among : beyond) > 1 ? Note::ambiguous : Note::none;
}

InversePredictions CurveInverter::solve(std::span<const double> responses, const Data& data) const {
  // A root leaves this share of its cell's change in the curve; a jump or a pole leaves more.
  constexpr double most_left = 1e-3;
  const std::size_t rows = responses.size();
  InversePredictions found = {.notes = std::vector<Note>(rows)};
  std::vector<SignChange> crossings(rows);
  std::vector<double> changes(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    std::size_t cell = 0;
    if (std::isnan(responses[row])) continue;
    found.notes[row] = choose_cell(responses[row], cell);
    if (found.notes[row] != Note::none) continue;
    crossings[row] = {x_[cell + 1], curve_[cell + 1] - responses[row], x_[cell],
                      curve_[cell] - responses[row]};
    if (crossings[row].other_value == 0) crossings[row] = {x_[cell]};
    changes[row] = std::abs(curve_[cell + 1] - curve_[cell]);
  }
  const RowFunction excess = [&](std::span<const double> x) {
    std::vector<double> values = result_.predict(x);
    std::ranges::transform(values, responses, values.begin(), std::minus());
    return values;
  };
  narrow(crossings, excess, x_[x_.size() / 2]);
  for (std::size_t row = 0; row < rows; ++row) {
    const bool met = std::abs(crossings[row].value) <= most_left * changes[row];
    const double x = found.value.emplace_back(met ? crossings[row].x : unknown);
    if (!met) found.notes[row] = Note::out_of_range;
    if (result_.fitted_range && (x < fitted_.lower || x > fitted_.upper))
      found.notes[row] = Note::extrapolated;
  }
  found.prediction_lower = band_ends(responses, data, found.value, -1);
  found.prediction_upper = band_ends(responses, data, found.value, 1);
  return found;
}

// Walks along the table from each root, in growing strides, until the band has left the response.
// If it never does, the interval ends where the curve or the range does.
std::vector<double> CurveInverter::band_ends(std::span<const double> responses, const Data& data,
                                             std::span<const double> roots, int side) const {
  constexpr int longest_stride = 64;
  const std::string& label =
      result_.prepared->column_labels[result_.prepared->predictors[0].column];
  const std::string unit = result_.inputs.empty() ? "" : result_.inputs[0].unit.value_or("");
  // A band of counts rests on 0, and one of proportions on 1 too. A response there is well inside.
  const auto beyond = [counts = result_.prepared->noise.is_counting()](double excess) {
    return counts && excess == 0 ? -infinity : excess;
  };
  const RowFunction outside_band = [&](std::span<const double> x) {
    Data rows = data;
    std::erase_if(rows.columns, [&](const ColumnView& column) { return column.name == label; });
    rows.columns.push_back({label, x, unit});
    const Bands bands = Predictor(result_, rows).bands(level_);
    std::vector<double> distances(x.size());
    for (std::size_t row = 0; row < x.size(); ++row) {
      distances[row] = std::max(beyond(responses[row] - bands.prediction_upper[row]),
                                beyond(bands.prediction_lower[row] - responses[row]));
    }
    return distances;
  };
  const double idle_x = x_[x_.size() / 2];
  std::vector<double> trials(roots.begin(), roots.end());
  std::ranges::replace_if(trials, [](double x) { return std::isnan(x); }, idle_x);
  std::vector<double> distances = outside_band(trials);
  std::vector<SignChange> crossings(roots.size());
  std::vector<std::ptrdiff_t> places(roots.size());
  std::vector<std::size_t> walking;
  for (std::size_t row = 0; row < roots.size(); ++row) {
    if (std::isnan(roots[row] + distances[row])) continue;
    crossings[row] = {roots[row], distances[row]};
    places[row] = std::ranges::upper_bound(x_, roots[row]) - x_.begin() - (side > 0 ? 1 : 0);
    if (distances[row] < 0) walking.push_back(row);
  }
  const auto is_defined = [&](std::ptrdiff_t place) {
    return place >= 0 && place < std::ssize(x_) && std::isfinite(curve_[place]);
  };
  for (int stride = 1; !walking.empty(); stride = std::min(2 * stride, longest_stride)) {
    for (const std::size_t row : walking) {
      for (int step = 0; step < stride && is_defined(places[row] + side); ++step)
        places[row] += side;
      trials[row] = x_[std::min(places[row], std::ssize(x_) - 1)];
    }
    distances = outside_band(trials);
    std::erase_if(walking, [&](std::size_t row) {
      SignChange& at = crossings[row];
      if (distances[row] > 0) {
        at = {trials[row], distances[row], at.x, at.value};
        return true;
      }
      at = {trials[row], std::fmin(distances[row], 0.0)};
      if (is_defined(places[row] + side)) return false;
      if (trials[row] == (side > 0 ? x_.back() : x_.front()))
        at = {side > 0 ? limits_.upper : limits_.lower};
      return true;
    });
  }
  narrow(crossings, outside_band, idle_x);
  std::vector<double> ends(crossings.size());
  std::ranges::transform(crossings, ends.begin(), &SignChange::x);
  return ends;
}

}  // namespace talweg
