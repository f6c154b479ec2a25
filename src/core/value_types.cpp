// The members of the public value types: a view of a table, and look-ups in a result.
#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "talweg/result.hpp"
#include "talweg/table.hpp"

namespace talweg {

Data::Data(const Table& table) : source(table.source), spellings(table.spellings.get()) {
  for (const Column& column : table.columns) {
    columns.push_back({column.name, column.values, column.unit, column.levels});
  }
  for (const PassedLines& lines : table.passed) {
    if (lines.among_rows) unread_rows += lines.last - lines.first + 1;
  }
}

bool Result::warns(std::string_view code) const {
  return std::ranges::find(warnings, code, &Warning::code) != warnings.end();
}

const Estimate& Result::operator[](std::string_view name) const {
  for (const auto* list : {&parameters, &derived}) {
    const auto found = std::ranges::find(*list, name, &Estimate::name);
    if (found != list->end()) return *found;
  }
  fail("the result has no parameter named '{}'", name);
}

std::vector<double> Result::values() const {
  std::vector<double> values(parameters.size());
  std::ranges::transform(parameters, values.begin(), &Estimate::value);
  return values;
}

std::string_view to_string(Status status) {
  constexpr std::array<std::string_view, 10> names = {
      "converged", "iteration_limit", "stalled", "diverged",   "unbounded", "infeasible",
      "flat",      "not_finite",      "no_root", "interrupted"};
  return names.at(static_cast<std::size_t>(status));
}

}  // namespace talweg
