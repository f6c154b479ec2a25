// Taking the curves out of a table: one to a row, one to a column, or one point to a row.
#include "batch/arrange.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/column_kinds.hpp"
#include "problem/binding/rows.hpp"
#include "problem/curve/prepared.hpp"

namespace talweg::batch {
namespace {

bool has_index(const Indices& indices, std::size_t index) {
  return std::ranges::count(indices, index) > 0;
}

Column empty_key(const Data& data, std::size_t index) {
  const ColumnView& column = data.columns[index];
  return {.name = column_label(data, index),
          .unit = std::string(column.unit),
          .levels = {column.levels.begin(), column.levels.end()}};
}

Arranged from_rows(const Data& data, const Indices& keys, const FitOptions& options) {
  if (!options.x.empty() || !options.y.empty() || options.sigma.given() || options.weights.given())
    fail("{}each row is a curve, so no column can be x, y, sigma or the weights", place_of(data));
  const std::size_t corner = data.columns.size() - header_axis(data).size();
  const bool has_axis = corner < data.columns.size();
  Arranged found = {.columns = {{.name = "x"}}};
  const bool indexed = row_index_in(data) != RowIndex::none;
  Indices points;
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    const ColumnView& column = data.columns[index];
    if (has_axis && index >= corner && !has_index(keys, index)) require_numbers(data, index);
    if (has_index(keys, index) || !column.levels.empty() || (has_axis && index < corner) ||
        (indexed && index == 0)) {
      found.keys.push_back(empty_key(data, index));
      found.keys.back().values.assign(column.values.begin(), column.values.end());
      continue;
    }
    found.columns[0].values.push_back(has_axis ? *to_number(column.name) : points.size());
    points.push_back(index);
  }
  found.points = points.size();
  found.response.reserve(found.points * data.rows());
  for (std::size_t row = 0; row < data.rows(); ++row) {
    for (const std::size_t index : points)
      found.response.push_back(data.columns[index].values[row]);
  }
  found.layout = "a curve to a row";
  found.axis = has_axis ? "x in the header" : "x counting from 0";
  return found;
}

// Labels and dates are lost once the table is arranged, so a condition on them is met here.
void settle_quoted_condition(const Data& data, ColumnIndex x, FitOptions& options,
                             Arranged& found) {
  if (options.where.find_first_of("\"'") == std::string::npos) return;
  const Rows rows = select_rows(data, {.axes = {.x = x}, .where = options.where});
  Column& holds = found.columns.emplace_back(Column{.name = "the condition"});
  holds.values.resize(data.rows());
  for (std::size_t row = 0; row < rows.count; ++row) holds.values[rows.number_of(row)] = 1;
  options.where = "`the condition` == 1";
}

Column key_of_columns(const Data& data, const Indices& curves) {
  const bool numbered =
      header_axis(data).size() + 1 >= data.columns.size() || data.columns.back().name.empty();
  Column key = {.name = "column"};
  for (const std::size_t index : curves) {
    key.values.push_back(numbered ? to_number(data.columns[index].name).value_or(index + 1)
                                  : static_cast<double>(key.levels.size()));
    if (!numbered) key.levels.push_back(column_label(data, index));
  }
  return key;
}

std::vector<double> joined_columns(const Data& data, const Indices& indices) {
  std::vector<double> values;
  values.reserve(indices.size() * data.rows());
  for (const std::size_t index : indices) {
    require_numbers(data, index);
    values.insert(values.end(), data.columns[index].values.begin(),
                  data.columns[index].values.end());
  }
  return values;
}

Arranged from_columns(const Data& data, const Model& model, FitOptions& options, bool x_elsewhere) {
  if (!options.y.empty() || !options.by.empty())
    fail("{}each column is a curve, so none can be y or a key", place_of(data));
  ColumnIndex x =
      options.x.empty() ? axis_column(data, model) : chosen_column(data, options.x, "x");
  if (x_elsewhere && !steps_evenly(data.columns[*x].values)) x.reset();
  const ColumnIndex weights = chosen_column(data, options.weights.name, "weights");
  ColumnIndex sigma;
  if (!options.sigma.given()) {
    if (!weights && options.loss != Loss::poisson) sigma = default_sigma(data);
  } else if (options.sigma.name != "none") {
    sigma = chosen_column(data, options.sigma.name, "sigma");
  }
  const bool paired = x && comes_in_pairs(data, *x);
  Indices axes;
  Indices curves;
  for (std::size_t index = row_index_in(data) != RowIndex::none && x != 0U ? 1 : 0;
       index < data.columns.size(); ++index) {
    const ColumnView& column = data.columns[index];
    if (index == x || (paired && index > *x && (index - *x) % 2 == 0)) {
      axes.push_back(index);
    } else if (index != sigma && index != weights &&
               (column.levels.empty() || holds_unread_values(column))) {
      curves.push_back(index);
    }
  }
  Arranged found = {.points = data.rows(),
                    .columns = {{.name = "x", .values = joined_columns(data, axes)}},
                    .response = joined_columns(data, curves),
                    .keys = {key_of_columns(data, curves)},
                    .layout = "a curve to a column"};
  if (sigma) found.sigma = joined_columns(data, {*sigma});
  if (weights) found.weights = joined_columns(data, {*weights});
  if (x) found.axis = paired ? "x in the column before each" : "x in " + column_label(data, *x);
  if (const std::string_view name = x ? data.columns[*x].name : ""; !name.empty() && name != "x")
    found.columns.push_back({.name = std::string(name), .values = found.columns[0].values});
  settle_quoted_condition(data, x, options, found);
  return found;
}

// The rows of each curve, in order of first appearance. A missing key is a key like any other.
std::vector<Indices> group_rows(const Data& data, const Indices& keys, const Rows& rows) {
  std::vector<Indices> groups;
  std::map<std::vector<double>, std::size_t> numbers;
  std::vector<double> key(keys.size());
  auto current = numbers.end();
  for (std::size_t k = 0; k < rows.count; ++k) {
    const std::size_t row = rows.number_of(k);
    std::ranges::transform(keys, key.begin(), [&](std::size_t index) {
      const double value = data.columns[index].values[row];
      return std::isnan(value) ? infinity : value;
    });
    if (current == numbers.end() || current->first != key)
      current = numbers.try_emplace(key, groups.size()).first;
    groups.resize(numbers.size());
    groups[current->second].push_back(row);
  }
  return groups;
}

// Padded to `points` for each curve; or just one curve's, if `sharing` and all are the same.
std::vector<double> regrouped(std::span<const double> values, std::span<const Indices> groups,
                              std::size_t points, bool sharing) {
  const auto value_of = [&](std::size_t row) { return values[row]; };
  const auto is_like_first = [&](const Indices& group) {
    return std::ranges::equal(group, groups[0], {}, value_of, value_of);
  };
  if (sharing && std::ranges::all_of(groups, is_like_first)) groups = groups.first(1);
  std::vector<double> padded(groups.size() * points, unknown);
  for (std::size_t k = 0; k < groups.size(); ++k)
    std::ranges::transform(groups[k], &padded[k * points], value_of);
  return padded;
}

// Binds the model to the columns that are not keys.
std::shared_ptr<const PreparedModel> bind_points(const Data& data, const Indices& keys,
                                                 const Model& model, FitOptions options,
                                                 Data& rest) {
  rest.source = data.source;
  Indices kept;
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    if (has_index(keys, index)) continue;
    kept.push_back(index);
    rest.columns.push_back(data.columns[index]);
  }
  for (std::string* choice : {&options.x, &options.y, &options.sigma.name, &options.weights.name}) {
    if (choice->empty() || *choice == "none") continue;
    const std::size_t index = *chosen_column(data, *choice, "part of the fit");
    if (has_index(keys, index)) fail("{}{} is a key", place_of(data), column_label(data, index));
    const std::string_view name = data.columns[index].name;
    *choice =
        name.empty() ? std::to_string(std::ranges::find(kept, index) - kept.begin() + 1) : name;
  }
  options.by.clear();
  return prepare(model, rest, options);
}

void measure_groups(const Data& data, std::span<const Indices> groups, Arranged& found) {
  constexpr std::size_t most_padding = 50'000'000;
  for (const Indices& group : groups) found.points = std::max(found.points, group.size());
  if (groups.size() * found.points > 4 * data.rows() + most_padding) {
    fail("{}the curves differ too much in length for a batch; use fit --by", place_of(data));
  }
  for (std::size_t k = 0; k < groups.size(); ++k) {
    if (groups[k].size() == found.points) continue;
    found.mask.resize(groups.size() * found.points);
    std::fill_n(&found.mask[k * found.points + groups[k].size()], found.points - groups[k].size(),
                1);
  }
}

Arranged from_points(const Data& data, const Indices& keys, const Model& model,
                     FitOptions& options) {
  if (keys.empty()) fail("{}name the columns that tell the curves apart with --by", place_of(data));
  Data rest;
  const std::shared_ptr<const PreparedModel> prepared =
      bind_points(data, keys, model, options, rest);
  const auto in_table = [&](ColumnIndex index) -> ColumnIndex {
    for (std::size_t k = 0; index && k <= *index; ++k) *index += has_index(keys, k) ? 1 : 0;
    return index;
  };
  const Axes axes = {in_table(prepared->axes.x), in_table(prepared->axes.y)};
  const std::string where = std::exchange(options.where, {});
  const std::vector<Indices> groups =
      group_rows(data, keys, select_rows(data, {.axes = axes, .where = where}));
  Arranged found;
  measure_groups(data, groups, found);
  std::vector<std::string> key_names;
  for (const std::size_t index : keys) {
    Column& key = found.keys.emplace_back(empty_key(data, index));
    for (const Indices& group : groups) key.values.push_back(data.columns[index].values[group[0]]);
    key_names.push_back(key.name);
  }
  const auto take = [&](std::size_t index) {
    require_numbers(rest, index);
    return regrouped(rest.columns[index].values, groups, found.points, index != prepared->axes.y);
  };
  found.response = take(*prepared->axes.y);
  if (prepared->noise.sigma) found.sigma = take(*prepared->noise.sigma);
  if (prepared->noise.weights) found.weights = take(*prepared->noise.weights);
  // The column that a range applies to comes first.
  const ColumnIndex x = prepared->axes.x;
  std::vector<BoundName> names = prepared->predictors;
  std::ranges::stable_partition(names, [&](const BoundName& name) { return name.column == x; });
  if (x && (names.empty() || names[0].column != x)) names.insert(names.begin(), {"the axis", *x});
  for (const std::size_t index : prepared->needed_columns) {
    if (index != prepared->axes.y && std::ranges::count(names, index, &BoundName::column) == 0)
      names.push_back({column_label(data, *in_table(index)), index});
  }
  for (const auto& [name, index] : names)
    found.columns.push_back({.name = name, .values = take(index)});
  found.layout = fmt::format("a point to a row, with curves told apart by {}, y in {}",
                             list_in_words(key_names), column_label(data, *axes.y));
  if (prepared->noise.sigma)
    found.layout += ", sigma in " + column_label(data, *in_table(prepared->noise.sigma));
  found.axis = "x in " + (axes.x ? column_label(data, *axes.x) : "none");
  return found;
}

// Whether several curves have the same points, none of them twice.
bool is_regular(const Arranged& found) {
  return !found.columns.empty() && found.columns[0].values.size() < found.response.size() &&
         is_steady(found.columns[0].values);
}

}  // namespace

BatchData Arranged::data() const {
  BatchData view = {
      .points = points, .response = response, .sigma = sigma, .weights = weights, .mask = mask};
  for (const Column& column : columns) view.columns.push_back({column.name, column.values});
  return view;
}

Arranged arrange(const Table& table, const Model& model, Layout layout, bool x_elsewhere,
                 FitOptions& options) {
  Data data(table);
  std::vector<std::string> names;
  if (layout <= Layout::rows) promote_axis(data, names);
  if (data.rows() == 0) fail("{}there are no rows", place_of(data));
  if (layout == Layout::automatic) layout = guess_layout(data, model, options);
  Indices keys;
  for (const std::string& name : split(options.by, ',')) {
    if (const ColumnIndex key = chosen_column(data, name, "a key")) keys.push_back(*key);
  }
  if (keys.empty() && layout == Layout::points) keys = likely_keys(data, model, options);
  Arranged found = layout == Layout::points ? from_points(data, keys, model, options)
                   : layout == Layout::rows ? from_rows(data, keys, options)
                                            : from_columns(data, model, options, x_elsewhere);
  if (found.response.empty()) fail("{}there is no curve of numbers to fit", place_of(data));
  if (layout == Layout::points && !is_regular(found)) {
    std::ranges::copy_if(keys, std::back_inserter(found.doubtful_keys),
                         [&](std::size_t key) { return data.columns[key].levels.empty(); });
  }
  found.unread_rows = data.unread_rows;
  options.x = found.columns.empty() ? "" : found.columns[0].name;
  options.y.clear();
  options.by.clear();
  options.sigma = found.sigma.empty() ? ColumnChoice("none") : ColumnChoice();
  options.weights = {};
  return found;
}

}  // namespace talweg::batch
