// Writing a decomposition as a formula.
#include "peaks/formula.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace talweg::peak_search {
namespace {

std::string slot_name(const Family& family, std::size_t line, Slot slot) {
  if (slot == ratio) return "ratio";
  if (slot == rate) return "shirley_rate";
  const std::string_view name = facts_of(family.shape).parameters.at(slot);
  return family.shared[slot] ? std::string(name) : fmt::format("{}{}", name, line + 1);
}

void append_term(std::string& sum, const std::string& term) {
  if (!term.empty()) sum += (sum.empty() ? "" : " + ") + term;
}

std::string sum_of_calls(const Decomposition& whole, std::string_view suffix,
                         std::string_view variable) {
  const std::string function = fmt::format("{}{}", facts_of(whole.family.shape).function, suffix);
  std::string sum;
  for (const PeakTerm& term : peak_terms(whole)) append_term(sum, term.call(function, variable));
  return sum;
}

template <class List>
bool names(const List& list, const std::string& name) {
  return std::ranges::any_of(list, [&](const auto& entry) { return entry.name == name; });
}

void add_start(const std::string& name, double value, Interval limits, FitOptions& options) {
  if (names(options.fix, name) || names(options.ties, name)) return;
  const bool started = names(options.start.named, name);
  for (const NamedValue& start : options.start.named) {
    if (start.name == name)
      limits = {std::min(limits.lower, start.value), std::max(limits.upper, start.value)};
  }
  if (!names(options.bounds, name) && (limits.lower > -infinity || limits.upper < infinity) &&
      limits.lower < limits.upper)
    options.bounds.push_back({name, limits.lower, limits.upper});
  for (const Bound& bound : options.bounds) {
    if (bound.name == name) value = std::min(std::max(value, bound.lower), bound.upper);
  }
  if (!started) options.start.named.push_back({name, value});
}

// Fixes a parameter, unless the user gives it a start or bounds.
void hold(const std::string& name, double value, Interval limits, FitOptions& options) {
  if (names(options.start.named, name) || names(options.bounds, name) || names(options.fix, name) ||
      names(options.ties, name))
    return add_start(name, value, limits, options);
  options.fix.push_back({name, value});
}

}  // namespace

std::string PeakTerm::call(std::string_view function, std::string_view variable) const {
  std::string text = fmt::format("{}({}, {}{}, {}{}", function, variable, partner ? "ratio*" : "",
                                 names[height], names[center], partner ? " + splitting" : "");
  for (const std::string& name : std::span(names).subspan(width)) text += ", " + name;
  return text + ")";
}

std::vector<PeakTerm> peak_terms(const Decomposition& whole) {
  std::vector<PeakTerm> terms;
  for (std::size_t line = 0; line < whole.lines.size(); ++line) {
    PeakTerm term;
    for (std::size_t slot = 0; slot < facts_of(whole.family.shape).size(); ++slot)
      term.names.push_back(slot_name(whole.family, line, static_cast<Slot>(slot)));
    terms.push_back(term);
    if (whole.family.doublet) terms.push_back({term.names, true});
  }
  return terms;
}

std::string baseline_formula(const Decomposition& whole, std::string_view variable) {
  std::string sum;
  std::size_t number = 0;
  for (const std::string& curve :
       basis_formulas(whole.baseline, whole.flanks, whole.ends, variable))
    append_term(sum, fmt::format("b{}{}", number++, curve == "1" ? "" : "*" + curve));
  if (whole.family.shirley && !whole.lines.empty())
    append_term(sum, fmt::format("shirley_rate*({})", sum_of_calls(whole, "_integral", variable)));
  return sum.empty() ? "0" : sum;
}

std::string model_formula(const Decomposition& whole, std::string_view variable) {
  std::string sum = sum_of_calls(whole, "", variable);
  if (sum.empty() || !whole.basis->empty()) append_term(sum, baseline_formula(whole, variable));
  return sum;
}

void add_starts(const Decomposition& whole, FitOptions& options) {
  const Family& family = whole.family;
  const auto [lowest, highest] = whole.spectrum->y_range;
  const double rounding = 1e-7 * (highest - lowest) + 1e-13 * std::abs(highest);
  const bool exact = std::ranges::equal(whole.residual, whole.spectrum->precision,
                                        [&](double residual, double precision) {
                                          return std::abs(residual) < 10 * rounding * precision;
                                        });
  for (std::size_t k = 0; k < whole.lines.size(); ++k) {
    const Line& line = whole.lines[k];
    // A line that exact data have no use for would be fitted to their rounding.
    if (exact && std::abs(line[height]) < rounding) {
      hold(slot_name(family, k, height), 0,
           family.limits(line, height, *whole.spectrum, whole.spectrum->all()), options);
    }
    for (const Slot slot : family.compiled().slots) {
      add_start(slot_name(family, k, slot), line[slot],
                family.limits(line, slot, *whole.spectrum, whole.spectrum->all()), options);
    }
  }
  for (std::size_t k = 0; k < whole.coefficients.size(); ++k)
    add_start(fmt::format("b{}", k), whole.coefficients[k], (*whole.basis)[k].limits, options);
  if (!family.doublet || whole.lines.empty()) return;
  hold("splitting", family.doublet->splitting, {}, options);
  if (family.doublet->ratio) hold("ratio", *family.doublet->ratio, {}, options);
}

}  // namespace talweg::peak_search
