// What the landscapes of functions and of fits share: their axes, their grid and their minima.
#include "report/landscape/survey.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"

namespace talweg::survey {
namespace {

Interval rounded_outwards(Interval range) {
  const double unit = std::pow(10, std::floor(std::log10((range.upper - range.lower) / 15)));
  if (!std::isnormal(unit)) return range;
  return {std::floor(range.lower / unit) * unit, std::ceil(range.upper / unit) * unit};
}

Interval range_to_show(const std::string& name, const AxisRange& axis, const LandscapeOptions& view,
                       bool log) {
  const Interval& bounds = axis.bounds;
  const Interval wanted = rounded_outwards(axis.interest);
  Interval range = {std::max(wanted.lower, bounds.lower), std::min(wanted.upper, bounds.upper)};
  if (axis.fills_bounds && std::isfinite(bounds.upper - bounds.lower)) range = bounds;
  if (log && range.lower <= 0) range.lower = range.upper / 1000;
  for (const Bound& given : view.view) {
    if (given.name != name) continue;
    if (std::isfinite(given.lower)) range.lower = given.lower;
    if (std::isfinite(given.upper)) range.upper = given.upper;
  }
  if (!(range.lower < range.upper) || !std::isfinite(range.upper - range.lower))
    fail("'{}' would be shown from {} to {}; give it a view with two rising ends", name,
         range.lower, range.upper);
  if (log && range.lower <= 0)
    fail("a logarithmic axis cannot show '{}' from {} to {}", name, range.lower, range.upper);
  return range;
}

}  // namespace

std::vector<std::size_t> chosen_axes(std::span<const std::string> names,
                                     const LandscapeOptions& view) {
  if (names.empty()) fail("a landscape needs a variable that is free to move");
  if (view.axes.size() > 2) fail("a landscape has one axis or two, not {}", view.axes.size());
  std::vector<std::size_t> axes;
  for (const std::string& name : view.axes) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      fail("'{}' cannot be an axis: what can move is {}{}", name, list_in_words(names),
           suggestion(name, names));
    axes.push_back(found - names.begin());
  }
  if (axes.size() == 2 && axes[0] == axes[1]) fail("both axes are '{}'", view.axes[0]);
  if (axes.empty()) {
    axes = {0, 1};
    axes.resize(std::min<std::size_t>(names.size(), 2));
    if (axes.size() == 2 && (names[0] == "y" || names[1] == "x")) std::swap(axes[0], axes[1]);
  }
  for (const Bound& given : view.view) {
    if (std::ranges::none_of(axes, [&](std::size_t axis) { return names[axis] == given.name; }))
      fail("'{}' is given a view, but is not an axis", given.name);
  }
  return axes;
}

void lay_grid(Landscape& land, std::span<const AxisRange> ranges, const LandscapeOptions& view,
              double budget) {
  constexpr std::size_t finest = 2001;
  const bool line = ranges.size() == 1;
  const double usual =
      line ? std::clamp(budget, 61.0, 1201.0) : std::clamp(std::sqrt(budget), 21.0, 301.0);
  const std::size_t count = view.resolution.value_or(static_cast<std::size_t>(usual) | 1U);
  if (count < 3 || count > finest)
    fail("the resolution must be from 3 to {}, but is {}", finest, count);
  land.log = {view.log_x, view.log_y};
  for (std::size_t k = 0; k < ranges.size(); ++k) {
    const Interval range = range_to_show(land.names[k], ranges[k], view, land.log.at(k));
    std::vector<double> axis = evenly_spaced(range, count);
    if (land.log.at(k)) {
      axis = evenly_spaced({std::log(range.lower), std::log(range.upper)}, count);
      for (double& at : axis) at = std::clamp(std::exp(at), range.lower, range.upper);
    }
    if (std::ranges::adjacent_find(axis) != axis.end())
      fail("the view of '{}', {} to {}, is too narrow to draw", land.names[k], range.lower,
           range.upper);
    land.surface.axes.push_back(std::move(axis));
  }
  land.surface.values.assign(line ? count : count * count, unknown);
}

std::vector<double> evenly_spaced(Interval range, std::size_t count) {
  std::vector<double> values(count);
  for (std::size_t k = 0; k < count; ++k)
    values[k] = std::lerp(range.lower, range.upper,
                          static_cast<double>(k) / static_cast<double>(count - 1));
  return values;
}

double cell_along(const std::vector<double>& axis, double value) {
  const auto above = std::upper_bound(axis.begin() + 1, axis.end() - 1, value);
  return static_cast<double>(above - axis.begin()) - (*above - value) / (*above - *(above - 1));
}

std::vector<double> point_of(const Surface& surface, std::size_t index) {
  const auto& axes = surface.axes;
  if (axes.size() == 1) return {axes[0][index]};
  return {axes[0][index / axes[1].size()], axes[1][index % axes[1].size()]};
}

void for_grid_minima(const Surface& surface, double most,
                     const std::function<void(std::size_t)>& descend) {
  const std::vector<double>& values = surface.values;
  const std::size_t rows = surface.axes[0].size();
  const std::size_t stride = values.size() / rows;
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::size_t row = index / stride;
    const std::size_t column = index % stride;
    bool lowest = std::isfinite(values[index]);
    bool rises = false;
    for (std::size_t i = row > 0 ? row - 1 : 0; i <= std::min(row + 1, rows - 1); ++i) {
      for (std::size_t j = column > 0 ? column - 1 : 0; j <= std::min(column + 1, stride - 1);
           ++j) {
        // Of equal neighbours, only the first counts.
        const double beside = values[i * stride + j];
        if (beside < values[index] || (beside == values[index] && i * stride + j < index))
          lowest = false;
        rises |= beside > values[index];
      }
    }
    if (lowest && rises) found.push_back(index);
  }
  std::ranges::stable_sort(found, {}, [&](std::size_t index) { return values[index]; });
  found.resize(std::min(found.size(), static_cast<std::size_t>(most)));
  for (const std::size_t index : found) {
    stop_if_interrupted();
    descend(index);
  }
}

void add_minimum(Landscape& land, LocalMinimum minimum) {
  const auto& axes = land.surface.axes;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (!(minimum.x[k] >= axes[k].front() && minimum.x[k] <= axes[k].back())) return;
  }
  for (LocalMinimum& known : land.minima) {
    bool same = true;
    for (std::size_t k = 0; k < axes.size(); ++k)
      same &= std::abs(cell_along(axes[k], known.x[k]) - cell_along(axes[k], minimum.x[k])) < 1;
    if (!same) continue;
    ++known.hits;
    return;
  }
  const double sign = land.maximized ? -1 : 1;
  const auto place =
      std::ranges::upper_bound(land.minima, sign * minimum.objective, {},
                               [&](const LocalMinimum& known) { return sign * known.objective; });
  land.minima.insert(place, std::move(minimum));
}

void stop_if_interrupted() {
  if (interrupted()) fail("stopped before the landscape was finished");
}

}  // namespace talweg::survey
