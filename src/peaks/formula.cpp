// Writing a decomposition as a formula.
#include "peaks/formula.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace talweg::peak_search {
namespace {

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

bool speaks_of(const FitOptions& options, const std::string& name) {
  return names(options.start.named, name) || names(options.bounds, name) ||
         names(options.fix, name) || names(options.ties, name);
}

// Fixes a parameter, unless the user gives it a start or bounds.
void hold(const std::string& name, double value, Interval limits, FitOptions& options) {
  if (speaks_of(options, name)) return add_start(name, value, limits, options);
  options.fix.push_back({name, value});
}

// What a slot's value in a line is in its partner.
double in_partner(const Line& line, Slot slot, double value) {
  return slot == height ? value * line[ratio] : slot == center ? value + line[splitting] : value;
}

// Of the two names that a doublet has for a slot, the partner's follows the other, unless it is the
// one that the options speak of. Returns whether it is.
bool tie_partners(const std::string& own, const std::string& partner, Slot slot,
                  FitOptions& options) {
  const bool reversed = speaks_of(options, partner);
  if (reversed && speaks_of(options, own)) {
    fail("{} and {} belong to one doublet, so each follows from the other; set only one of them{}",
         own, partner,
         slot == height   ? ", and ratio"
         : slot == center ? ", and splitting"
                          : "");
  }
  std::string formula = reversed ? partner : own;
  if (slot == height) formula += reversed ? "/ratio" : "*ratio";
  if (slot == center) formula += reversed ? "-splitting" : "+splitting";
  options.ties.push_back({reversed ? own : partner, formula});
  return reversed;
}

// `partner` is null unless the line is a doublet.
void start_line(const Decomposition& whole, const PeakTerm& term, const PeakTerm* partner,
                bool vanishes, FitOptions& options) {
  const Line& line = whole.lines[term.line];
  for (const Slot slot : whole.family.compiled().slots) {
    if (slot == widening) continue;
    std::string name = slot == ratio ? "ratio" : slot == rate ? "shirley_rate" : term.names[slot];
    double value = line[slot];
    Interval limits = whole.family.limits(line, slot, *whole.spectrum, whole.spectrum->all());
    if (partner != nullptr && whole.family.partner_widths && slot == whole.family.widened_slot()) {
      add_start(partner->names[slot], value * line[widening], limits, options);
    } else if (partner != nullptr && slot < term.names.size() && partner->names[slot] != name &&
               tie_partners(name, partner->names[slot], slot, options)) {
      name = partner->names[slot];
      value = in_partner(line, slot, value);
      limits = {in_partner(line, slot, limits.lower), in_partner(line, slot, limits.upper)};
    }
    if (slot == height && vanishes) hold(name, 0, limits, options);
    add_start(name, value, limits, options);
  }
}

}  // namespace

std::string PeakTerm::call(std::string_view function, std::string_view variable) const {
  std::string text = fmt::format("{}({}", function, variable);
  for (const std::string& name : names) text += ", " + name;
  return text + ")";
}

std::vector<PeakTerm> peak_terms(const Decomposition& whole) {
  const Family& family = whole.family;
  std::vector<double> tops;
  std::vector<PeakTerm> terms;
  for (std::size_t line = 0; line < whole.lines.size(); ++line) {
    tops.push_back(top_position(family.shape, whole.lines[line]));
    terms.push_back({.line = line});
    if (family.doublet) terms.push_back({.line = line, .partner = true});
  }
  std::ranges::stable_sort(terms, {}, [&](const PeakTerm& term) {
    return tops[term.line] + (term.partner ? whole.lines[term.line][splitting] : 0);
  });
  const ShapeFacts& facts = facts_of(family.shape);
  for (std::size_t k = 0; k < terms.size(); ++k) {
    for (std::size_t slot = 0; slot < facts.size(); ++slot) {
      std::string& name = terms[k].names.emplace_back(facts.parameters[slot]);
      if (!family.shared[slot]) name += std::to_string(k + 1);
    }
  }
  return terms;
}

std::string baseline_formula(const Decomposition& whole, std::string_view variable) {
  std::string sum;
  std::size_t number = 0;
  for (const std::string& curve : basis_formulas(whole.baseline, whole.ends, variable))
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

std::string with_areas(const Decomposition& whole, std::string_view formula,
                       std::string_view place) {
  const std::vector<PeakTerm> terms = peak_terms(whole);
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c > 127; };
  std::string text;
  while (!formula.empty()) {
    const auto length = std::ranges::find_if_not(formula, in_name) - formula.begin();
    const std::string_view word = formula.substr(0, std::max<std::size_t>(length, 1));
    formula.remove_prefix(word.size());
    const double number = word.starts_with("area") ? to_number(word.substr(4)).value_or(0) : 0;
    if (!(number >= 1)) {
      text += word;
      continue;
    }
    if (number > static_cast<double>(terms.size()))
      fail("{}there is no {}, since the fit has {}", place, word, count_of(terms.size(), "peak"));
    std::vector<std::string> arguments = terms[static_cast<std::size_t>(number) - 1].names;
    arguments.erase(arguments.begin() + center);
    text += fmt::format("{}_area({})", facts_of(whole.family.shape).function,
                        fmt::join(arguments, ", "));
  }
  return text;
}

void add_starts(const Decomposition& whole, FitOptions& options) {
  const Family& family = whole.family;
  const auto [lowest, highest] = whole.spectrum->y_range;
  const double rounding = 1e-7 * (highest - lowest) + 1e-13 * std::abs(highest);
  const bool exact = std::ranges::equal(whole.residual, whole.spectrum->precision,
                                        [&](double residual, double precision) {
                                          return std::abs(residual) < 10 * rounding * precision;
                                        });
  const std::vector<PeakTerm> terms = peak_terms(whole);
  std::vector<const PeakTerm*> partners(whole.lines.size());
  for (const PeakTerm& term : terms) {
    if (term.partner) partners[term.line] = &term;
  }
  for (const PeakTerm& term : terms) {
    // A line that exact data have no use for would be fitted to their rounding.
    const bool vanishes = exact && std::abs(whole.lines[term.line][height]) < rounding;
    if (!term.partner) start_line(whole, term, partners[term.line], vanishes, options);
  }
  for (std::size_t k = 0; k < whole.baseline.held.size(); ++k)
    hold(fmt::format("b{}", k), whole.baseline.held[k], {}, options);
  for (std::size_t k = whole.baseline.held.size(); k < whole.coefficients.size(); ++k)
    add_start(fmt::format("b{}", k), whole.coefficients[k], (*whole.basis)[k].limits, options);
  if (!family.doublet || whole.lines.empty()) return;
  hold("splitting", family.doublet->splitting, {}, options);
  if (family.doublet->ratio) hold("ratio", *family.doublet->ratio, {}, options);
}

}  // namespace talweg::peak_search
