// Telling from a table's look where its curves, its keys and its axis lie.
#include "batch/layout.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/column_kinds.hpp"
#include "io/columns.hpp"
#include "io/trend.hpp"
#include "problem/curve/definition.hpp"

namespace talweg::batch {
namespace {

bool is_in_model(const Model& model, std::string_view name) {
  return std::ranges::count(model.definition()->graph.symbols(), name, &Symbol::name) > 0;
}

// After x: those that neither the model nor the errors take; or none, if one is plainly the
// response.
std::size_t unused_columns(const Data& data, const Model& model, const FitOptions& options) {
  if (model.definition()->sides.left || column_named(data, "y", true)) return 0;
  const bool has_errors = options.sigma.given() || options.weights.given() || default_sigma(data);
  const auto rest =
      std::span(data.columns).subspan(row_index_in(data) == RowIndex::certain ? 2 : 1);
  const auto unused = static_cast<std::size_t>(std::ranges::count_if(
      rest, [&](const ColumnView& column) { return !is_in_model(model, column.name); }));
  return unused - std::min<std::size_t>(unused, has_errors ? 1 : 0);
}

bool only_counts(std::span<const double> values) {
  return is_steady(values) && (values[0] == 0 || values[0] == 1) &&
         values.back() == values[0] + static_cast<double>(values.size() - 1);
}

bool comes_in_runs(std::span<const double> values) {
  std::size_t runs = 1;
  for (std::size_t row = 1; row < values.size(); ++row)
    runs += values[row] != values[row - 1] ? 1 : 0;
  return 3 * runs <= values.size();
}

// How much the step between one number of a row and the next changes, as a share of itself.
double unevenness(const Data& data, std::size_t row, std::size_t first) {
  const auto step = [&](std::size_t k) {
    return data.columns[k + 1].values[row] - data.columns[k].values[row];
  };
  double worst = 0;
  for (std::size_t k = first; k + 2 < data.columns.size(); ++k) {
    const double change = std::abs(step(k + 1) / step(k) - 1);
    worst = std::max(worst, std::isnan(change) ? infinity : change);
  }
  return worst;
}

}  // namespace

Layout layout_named(std::string_view name) {
  if (name.empty()) return Layout::automatic;
  if (name == "rows") return Layout::rows;
  if (name == "columns") return Layout::columns;
  if (name == "points") return Layout::points;
  fail("there is no layout '{}'; the layouts are rows, columns and points", name);
}

bool is_steady(std::span<const double> values) {
  io::Trend trend;
  trend.add_column(values, 0, 1);
  return trend.steady(3);
}

bool steps_evenly(std::span<const double> values) {
  const auto strays = [&](double a, double b) {
    return std::abs((b - a) / (values[1] - values[0]) - 1) > 0.05;
  };
  return is_steady(values) && std::ranges::adjacent_find(values, strays) == values.end();
}

std::vector<double> header_axis(const Data& data) {
  std::vector<double> axis;
  for (std::size_t index = data.columns.size(); index-- > 0;) {
    const std::optional<double> number = to_number(data.columns[index].name);
    if (!number) break;
    axis.push_back(*number);
  }
  std::ranges::reverse(axis);
  return axis.size() > 2 ? axis : std::vector<double>();
}

void promote_axis(Data& data, std::vector<std::string>& names) {
  constexpr std::size_t fewest_points = 6;
  std::size_t first = 0;
  while (first < data.columns.size() && !data.columns[first].levels.empty()) ++first;
  if (!data.columns.back().name.empty() || data.rows() < 2 ||
      first + fewest_points > data.columns.size())
    return;
  const double own = unevenness(data, 0, first);
  if (!(own < 0.05 && unevenness(data, 1, first) > 20 * own + 1e-9 &&
        unevenness(data, data.rows() - 1, first) > 20 * own + 1e-9))
    return;
  names.resize(data.columns.size());
  for (std::size_t k = 0; k < names.size(); ++k) {
    ColumnView& column = data.columns[k];
    const double head = column.values[0];
    if (!std::isnan(head))
      names[k] =
          k < first ? column.levels[static_cast<std::size_t>(head)] : fmt::format("{}", head);
    column.name = names[k];
    column.values = column.values.subspan(1);
  }
}

Indices likely_keys(const Data& data, const Model& model, const FitOptions& options) {
  Indices keys;
  bool leading = true;
  const bool indexed = row_index_in(data) == RowIndex::certain;
  for (std::size_t index = indexed ? 1 : 0; index < data.columns.size(); ++index) {
    const ColumnView& column = data.columns[index];
    const bool used =
        is_in_model(model, column.name) || chosen_column(data, options.x, "x") == index;
    const bool text = !column.levels.empty();
    leading = leading && !used && index + 2 < data.columns.size() &&
              (text || comes_in_runs(column.values));
    if (leading || (text && !used)) keys.push_back(index);
  }
  return keys;
}

Layout guess_layout(const Data& data, const Model& model, const FitOptions& options) {
  constexpr std::size_t most_point_columns = 5;
  const std::vector<double> axis = header_axis(data);
  const std::span<const double> first = data.columns[0].values;
  const bool first_is_axis = data.columns[0].levels.empty() && is_steady(first);
  if (!axis.empty()) {
    if (axis.size() + 1 != data.columns.size() || !first_is_axis || !options.by.empty())
      return Layout::rows;
    if (only_counts(first) != only_counts(axis))
      return only_counts(first) ? Layout::rows : Layout::columns;
    fail(
        "{}both the first row and the first column could be x; say where the curves lie with "
        "--layout rows or --layout columns",
        place_of(data));
  }
  const Indices keys = likely_keys(data, model, options);
  const bool narrow = data.columns.size() <= keys.size() + most_point_columns;
  if (!options.by.empty() || (!keys.empty() && !options.y.empty())) return Layout::points;
  if (!keys.empty() && narrow) {
    // Under an x that never starts again, the text may be only remarks beside several curves.
    if (!first_is_axis || unused_columns(data, model, options) < keys.size() + 2)
      return Layout::points;
    const auto is_constant = [&](std::size_t key) { return data.columns[key].levels.size() == 1; };
    if (std::ranges::all_of(keys, is_constant)) return Layout::columns;
  } else if (first_is_axis || !options.x.empty()) {
    return Layout::columns;
  }
  fail(
      "{}cannot tell where the curves lie. With one point to a row, name the columns that tell "
      "them apart with --by; otherwise give --layout rows or --layout columns",
      place_of(data));
}

std::size_t axis_column(const Data& data, const Model& model) {
  if (row_index_in(data) == RowIndex::none) return 0;
  const ColumnView& second = data.columns[1];
  if (!second.levels.empty() || !is_steady(second.values)) return 0;
  if (second.name == "x" || is_in_model(model, second.name) || steps_evenly(second.values))
    return 1;
  fail("{}both the first column and {} could be x; choose one with --x 1 or --x 2", place_of(data),
       second.name);
}

bool comes_in_pairs(const Data& data, std::size_t x) {
  const auto stem = [&](std::size_t index) {
    const std::string_view name = data.columns[index].name;
    return name.substr(0, name.find_last_not_of("0123456789_. ") + 1);
  };
  bool pairs = !stem(x).empty() && data.columns.size() >= x + 4;
  for (std::size_t index = x; pairs && index < data.columns.size(); ++index)
    pairs = (stem(index) == stem(x)) == ((index - x) % 2 == 0);
  return pairs && (data.columns.size() - x) % 2 == 0;
}

}  // namespace talweg::batch
