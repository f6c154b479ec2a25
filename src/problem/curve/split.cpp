// Dividing data into the groups that are fitted.
#include "problem/curve/split.hpp"
#include "io/spellings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "problem/binding/group_names.hpp"
#include "problem/curve/bind_noise.hpp"
#include "problem/curve/problem.hpp"
#include "problem/noise/covariance.hpp"

namespace talweg {
namespace {

constexpr std::size_t most_groups = 1'000'000;

// Each set's file name; or its whole path, or else its number, if that is not enough to tell them
// apart.
std::vector<std::string> names_of_sets(std::span<const Data> sets) {
  for (const bool whole_path : {false, true}) {
    std::vector<std::string> names;
    std::unordered_set<std::string_view> seen = {""};
    for (const Data& data : sets) {
      const std::string_view name =
          whole_path ? data.source : data.source.substr(data.source.rfind('/') + 1);
      if (seen.insert(name).second) names.emplace_back(name);
    }
    if (names.size() == sets.size()) return names;
  }
  std::vector<std::string> numbers(sets.size());
  for (std::size_t k = 0; k < sets.size(); ++k) numbers[k] = std::to_string(k + 1);
  return numbers;
}

// Columns in another order would be fitted backwards, and in other units with another meaning.
void require_like_axes(const Data& first, Axes first_axes, const Data& data, Axes axes,
                       const FitOptions& options) {
  for (const auto axis : {&Axes::x, &Axes::y}) {
    const ColumnIndex wanted = first_axes.*axis;
    const ColumnIndex taken = axes.*axis;
    // Several responses are stacked in a column that the data do not have.
    if (!wanted || !taken || *wanted >= first.columns.size() || *taken >= data.columns.size())
      continue;
    const ColumnView& before = first.columns[*wanted];
    const ColumnView& now = data.columns[*taken];
    if (!before.name.empty() && before.name != now.name &&
        std::ranges::count(data.columns, before.name, &ColumnView::name) > 0) {
      fail(
          "{}{} would be {} here, but is {} in the first data set; choose x and y by name (--x, "
          "--y)",
          place_of(data), axis == &Axes::x ? "x" : "y", column_label(data, *taken), before.name);
    }
    if (axis == &Axes::x && !options.share.empty() && !before.unit.empty() && !now.unit.empty() &&
        before.unit != now.unit) {
      fail("{}{} is in {} here, but in {} in the first data set; shared parameters need one unit",
           place_of(data), column_label(data, *taken), now.unit, before.unit);
    }
  }
}

void take_given_noise(const Data& data, const FitOptions& options, Group& group) {
  for (const NoiseOption& option : noise_options) {
    if (const auto& numbers = (options.*option.choice).values)
      group.given_noise.push_back(picked(numbers->data(), group.numbers));
  }
  if (options.covariance.empty()) return;
  if (!options.share.empty()) require_uncorrelated(options.covariance, data.rows(), group.numbers);
  group.given_noise.push_back(
      covariance_among(options.covariance, data.rows(), group.numbers).values);
}

void split_by_column(const Data& data, const FitOptions& options, const Rows& chosen,
                     const std::string& prefix, Groups& groups) {
  const std::size_t index = *chosen_column(data, options.by, "by");
  const ColumnView& column = data.columns[index];
  groups.by = column_label(data, index);
  // A row serves once for each response.
  std::vector<unsigned char> usable(data.rows());
  for (std::size_t row = 0; row < chosen.count; ++row) {
    ++usable[chosen.number_of(row)];
    groups.skipped_rows += std::isnan(column.values[chosen.number_of(row)]) ? 1 : 0;
  }
  std::vector<std::vector<std::size_t>> all = rows_by_value(column.values);
  if (groups.members.size() + all.size() > most_groups)
    fail("{}{} makes over {} groups", place_of(data), groups.by, most_groups);
  groups.members.reserve(all.size());
  for (std::vector<std::size_t>& rows : all) {
    std::size_t count = 0;
    for (const std::size_t row : rows) count += usable[row];
    if (count == 0) continue;
    Group& group = groups.members.emplace_back(take_rows(data, std::move(rows)));
    group.name = prefix + group_name(column, column.values[group.numbers[0]]);
    group.usable_rows = count;
    take_given_noise(data, options, group);
  }
}

}  // namespace

FitOptions Group::own(FitOptions options) const {
  auto own_numbers = given_noise.begin();
  for (const NoiseOption& option : noise_options) {
    ColumnChoice& choice = options.*option.choice;
    if (choice.values && !numbers.empty()) choice.values = *own_numbers++;
  }
  if (own_numbers != given_noise.end()) options.covariance = *own_numbers;
  return options_of_group(std::move(options), name);
}

std::string group_name(const ColumnView& column, double value) {
  return column.levels.empty() ? fmt::format("{}", value + 0.0)
                               : column.levels[static_cast<std::size_t>(value)];
}

std::vector<std::vector<std::size_t>> rows_by_value(std::span<const double> values) {
  std::unordered_map<double, std::size_t> places;
  std::vector<std::vector<std::size_t>> rows;
  for (std::size_t first = 0, end = 0; first < values.size(); first = end) {
    end = first + 1;
    while (end < values.size() && values[end] == values[first]) ++end;
    if (std::isnan(values[first])) continue;
    const auto [entry, is_new] = places.try_emplace(values[first], rows.size());
    std::vector<std::size_t>& own = is_new ? rows.emplace_back() : rows[entry->second];
    own.resize(own.size() + end - first);
    std::iota(own.end() - static_cast<std::ptrdiff_t>(end - first), own.end(), first);
  }
  return rows;
}

Group take_rows(const Data& data, std::vector<std::size_t> rows) {
  Group group;
  group.numbers = std::move(rows);
  group.data = data;
  group.data.unread_rows = 0;
  const std::size_t count = group.numbers.size();
  const bool unbroken = count > 0 && group.numbers.back() + 1 == group.numbers.front() + count;
  for (ColumnView& column : group.data.columns) {
    if (!unbroken) group.storage.push_back(picked(column.values.data(), group.numbers));
    column.values =
        unbroken ? column.values.subspan(group.numbers[0], count) : group.storage.back();
  }
  return group;
}

Groups split_into_groups(const Model& model, std::span<const Data> sets,
                         const FitOptions& options) {
  if (sets.empty()) fail("there are no data sets to fit");
  if (sets.size() > 1 && has_given_noise(options))
    fail("with several data sets, sigma or the weights must be a column of each");
  if (sets.size() > 1 && !options.covariance.empty())
    fail("a covariance is for one data set; put the rows in one, with a column that groups them");
  const std::vector<std::string> names = names_of_sets(sets);
  Groups groups;
  Axes first_axes;
  const FitOptions for_all = options_of_group(options, {});
  for (std::size_t k = 0; k < sets.size(); ++k) {
    Data data = with_labels(sets[k], options.where);
    if (const ColumnIndex by = chosen_column(data, options.by, "by")) io::restore_labels(data, *by);
    const FitProblem whole = set_up(model, data, for_all);
    if (k == 0) first_axes = whole.prepared->axes;
    require_like_axes(sets[0], first_axes, sets[k], whole.prepared->axes, options);
    groups.skipped_rows += whole.rows.skipped;
    groups.free_count = whole.prepared->free_count;
    if (!options.by.empty()) {
      split_by_column(data, options, whole.chosen_rows(), sets.size() > 1 ? names[k] + "/" : "",
                      groups);
      continue;
    }
    Group& group = groups.members.emplace_back();
    group.name = names[k];
    group.data = sets[k];
    group.usable_rows = whole.row_count();
  }
  return groups;
}

}  // namespace talweg
