// The columns that x and y stand for, and the refusals where that is in doubt.
#include "problem/binding/axes.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/columns.hpp"

namespace talweg {
namespace {

// The column that was chosen as sigma or weights, or else the one whose name says so.
ColumnIndex errors_column(const Data& data, const FitOptions& options) {
  if (!options.weights.name.empty()) return column_unless_formula(data, options.weights.name);
  if (!options.sigma.given()) return default_sigma(data);
  if (equal_ignoring_case(options.sigma.name, "none")) return {};
  return column_unless_formula(data, options.sigma.name);
}

bool is_named_as_errors(const ColumnView& column) {
  constexpr std::array names = {"err", "error", "stderr", "std", "sd", "sem", "uncertainty"};
  return std::ranges::any_of(
      names, [&](std::string_view name) { return equal_ignoring_case(column.name, name); });
}

ColumnIndex default_y_without_errors(const Data& data, const FitOptions& options) {
  FitOptions without_errors;
  without_errors.sigma = "none";
  without_errors.by = options.by;
  return axes_beside_groups(data, {chosen_column(data, options.x, "x"), {}}, without_errors).y;
}

void refuse_clashes(const Data& data, const BoundName& axis, std::span<const BoundName> names) {
  for (const auto& [name, column] : names) {
    const std::string label = column_label(data, column);
    if (name == axis.name) continue;
    if (column == axis.column) {
      fail(
          "{0}'{1}' and {2} both stand for the column {3}. If '{1}' is a parameter, give it a "
          "start ({1}=1); if not, use only one of the two names",
          place_of(data), name, axis.name, label);
    }
    if (name.size() == 1 && name != "x" && name != "y" && name != label) {
      fail("{0}'{1}' could be a parameter or the column {2}; give it a start ({1}=1), or write {2}",
           place_of(data), name, label);
    }
  }
}

}  // namespace

bool is_whole_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == text.npos;
}

ColumnIndex column_unless_formula(const Data& data, std::string_view choice) {
  if (to_number(choice) && !is_whole_number(choice)) return column_named(data, choice, false);
  try {
    return chosen_column(data, choice, "errors");
  } catch (const InputError&) {
    return {};  // Where it is no formula either, binding it as one says what is wrong.
  }
}

ColumnIndex default_sigma_x(const Data& data) {
  for (const std::string_view name : {"xerr", "sigma_x"}) {
    if (const ColumnIndex found = column_named(data, name, true)) return found;
  }
  return column_named(data, "dy", true) ? column_named(data, "dx", true) : ColumnIndex();
}

Axes axes_beside_groups(const Data& data, Axes chosen, const FitOptions& options) {
  const std::array<std::string, 1> as_text;
  Data others = data;
  if (const ColumnIndex by = chosen_column(data, options.by, "by"))
    others.columns[*by].levels = as_text;
  if (row_index_in(others) == RowIndex::possible &&
      row_index_in(data, options.by) == RowIndex::certain)
    others.columns[0].levels = as_text;
  const ColumnIndex sigma_x = options.sigma_x.name.empty()
                                  ? default_sigma_x(data)
                                  : column_unless_formula(data, options.sigma_x.name);
  for (const ColumnIndex beside : {sigma_x, column_unless_formula(data, options.trials.name)}) {
    if (beside && data.columns.size() > 2) others.columns[*beside].levels = as_text;
  }
  const Axes axes = default_axes(others, chosen);
  if (chosen.y || !axes.y || axes.y != errors_column(data, options)) return axes;
  others.columns[*axes.y].levels = as_text;
  const Axes beside_errors = default_axes(others, chosen);
  return beside_errors.x && beside_errors.y ? beside_errors : axes;
}

// A column named sigma that stands where the response would may be a stress or a conductivity.
void refuse_doubtful_response(const Data& data, Axes axes, const FitOptions& options) {
  if (options.sigma.given() || options.weights.given() || !options.y.empty()) return;
  if (*axes.y + 1 < data.columns.size() && is_named_as_errors(data.columns[*axes.y])) {
    fail(
        "{}{} stands where the response would, but looks like errors; choose the response with --y",
        place_of(data), column_label(data, *axes.y));
  }
  const ColumnIndex sigma = column_named(data, "sigma", true);
  if (!sigma || sigma == axes.y) return;
  if (default_y_without_errors(data, options) != sigma) return;
  fail("{}{} could be the response, or the errors of {}; choose the response with --y",
       place_of(data), column_label(data, *sigma), column_label(data, *axes.y));
}

void refuse_numbered_errors(const Data& data, const FitOptions& options, const ColumnsRead& read) {
  const bool sigma = options.weights.name.empty();
  const std::string& choice = sigma ? options.sigma.name : options.weights.name;
  if (!is_whole_number(choice) || column_named(data, choice, false)) return;
  const std::size_t column = *errors_column(data, options);
  const auto refuse = [&](std::string_view role, std::string_view cure) {
    fail("{0}{1} {2} means the column of that number, {3}, which {4}; {5}. The constant is {2}.0",
         place_of(data), sigma ? "sigma" : "weights", choice, column_label(data, column), role,
         cure);
  };
  const std::string_view cure =
      "choose the column of errors, or give this one by name if it is meant";
  if (std::ranges::count(read.response, column) > 0) refuse("is the response", cure);
  if (std::ranges::count(read.predictors, column, &BoundName::column) > 0)
    refuse("is a predictor", "choose the column of errors");
  if (read.response_is_named || !options.y.empty() || column == default_sigma(data) ||
      is_named_as_errors(data.columns[column]))
    return;
  if (default_y_without_errors(data, options) == column)
    refuse("would be the response", "if it holds the errors, choose the response with --y");
}

void refuse_doubtful_names(const Data& data, std::span<const BoundName> names,
                           const FitOptions& options) {
  for (const BoundName& axis : names) {
    if (axis.name != "x" && axis.name != "y") continue;
    if (equal_ignoring_case(data.columns[axis.column].name, axis.name)) continue;
    refuse_clashes(data, axis, names);
    const bool moves_with_x =
        axis.name == "x" ? axis.column == 0 : options.y.empty() && axis.column == 1;
    if (options.x.empty() && moves_with_x && row_index_in(data) == RowIndex::possible) {
      fail("{}the first column could be x, or the rows' numbers; choose with --x 1 or --x 2",
           place_of(data));
    }
  }
}

}  // namespace talweg
