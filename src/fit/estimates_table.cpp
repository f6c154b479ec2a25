// A fit's estimates as a table, with a row for each group.
#include <algorithm>

#include "talweg/fit_result.hpp"

namespace talweg {
namespace {

// A group lacks what only the whole has, and one that failed lacks what compares it with others.
Estimate estimate_for(const std::string& name, const FitResult& group, const FitResult& whole) {
  for (const auto* list : {&group.parameters, &group.derived, &whole.derived}) {
    if (const auto found = std::ranges::find(*list, name, &Estimate::name); found != list->end())
      return *found;
  }
  return {name};
}

std::vector<std::string> names_of_estimates(std::span<const FitResult> fits,
                                            const FitResult& whole) {
  const FitResult& fullest =
      *std::ranges::max_element(fits, {}, [](const FitResult& fit) { return fit.derived.size(); });
  std::vector<std::string> names;
  for (const auto* list : {&fullest.parameters, &fullest.derived, &whole.derived}) {
    for (const Estimate& estimate : *list) {
      if (std::ranges::count(names, estimate.name) == 0) names.push_back(estimate.name);
    }
  }
  return names;
}

}  // namespace

Table FitResult::table() const {
  const std::span<const FitResult> fits = groups.empty() ? std::span(this, 1) : std::span(groups);
  Table made;
  const auto add = [&](std::string name, auto value_of) {
    Column& column = made.columns.emplace_back(Column{.name = std::move(name)});
    for (const FitResult& fit : fits) column.values.push_back(value_of(fit, column));
  };
  if (!groups.empty()) {
    add(by.empty() ? "group" : by, [](const FitResult& fit, Column& column) {
      column.levels.push_back(fit.group);
      return static_cast<double>(column.levels.size() - 1);
    });
  }
  for (const std::string& name : names_of_estimates(fits, *this)) {
    const auto estimate = [&](const FitResult& fit) { return estimate_for(name, fit, *this); };
    const auto ends = [&](const FitResult& fit) {
      return estimate(fit).interval.value_or(Interval{unknown, unknown});
    };
    add(name, [&](const FitResult& fit, Column&) { return estimate(fit).value; });
    add(name + "_stderr", [&](const FitResult& fit, Column&) { return estimate(fit).error; });
    if (intervals == Intervals::none) continue;
    add(name + "_lower", [&](const FitResult& fit, Column&) { return ends(fit).lower; });
    add(name + "_upper", [&](const FitResult& fit, Column&) { return ends(fit).upper; });
  }
  add("objective", [](const FitResult& fit, Column&) { return fit.objective; });
  add("points", [](const FitResult& fit, Column&) { return static_cast<double>(fit.points); });
  add("status", [](const FitResult& fit, Column& column) {
    const std::string_view word = to_string(fit.status);
    if (std::ranges::count(column.levels, word) == 0) column.levels.emplace_back(word);
    return static_cast<double>(std::ranges::find(column.levels, word) - column.levels.begin());
  });
  return made;
}

}  // namespace talweg
