// The rules that SciPy's global searches take, as the library's.
#pragma once

#include "code.hpp"
#include "keywords.hpp"

namespace talweg::python {

/// `given` is a dict by the names of the fields, and must outlive the rules.
[[nodiscard]] inline SearchRules search_rules_of(nb::handle given) {
  using In = std::span<const double>;
  using Out = std::span<double>;
  Keywords keywords("search", nb::borrow<nb::dict>(given));
  SearchRules rules;
  if (const nb::handle members = keywords.take("first_members"); members.is_valid())
    rules.first_members = Array(members).copy();
  keywords.read("from_best", rules.from_best);
  if (Interval range; keywords.read("mutation", range)) rules.mutation = range;
  keywords.read("crossover", rules.crossover);
  keywords.read("acceptance", rules.acceptance);
  keywords.read("adaptation", rules.adaptation);
  const auto mover = [](nb::handle code) {
    return [code](auto first, Out x) {
      const HeldGil held;
      fill_from(code(first, to_numpy(x)), x, "the trial point");
    };
  };
  if (const nb::handle code = keywords.take("breed"); code.is_valid()) rules.breed = mover(code);
  if (const nb::handle code = keywords.take("displace"); code.is_valid())
    rules.displace = mover(code);
  if (const nb::handle code = keywords.take("evaluate"); code.is_valid())
    rules.evaluate = [code](In points, Out values) { Code::call(code, points, values); };
  if (const nb::handle code = keywords.take("observe"); code.is_valid()) {
    rules.observe = [code](const SearchRules::Generation& at) {
      const HeldGil held;
      return nb::cast<bool>(
          code(to_numpy(at.points), to_numpy(at.values), to_numpy(at.violations)));
    };
  }
  if (const nb::handle code = keywords.take("accept"); code.is_valid()) {
    rules.accept = [code](const SearchRules::Hop& hop) {
      const HeldGil held;
      return nb::cast<bool>(code(to_numpy(hop.x), hop.value, hop.settled, hop.accepted));
    };
  }
  return rules;
}

}  // namespace talweg::python
