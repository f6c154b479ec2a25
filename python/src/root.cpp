// Bindings for `talweg.root`.
#include "talweg/root.hpp"

#include <algorithm>

#include "code.hpp"
#include "keywords.hpp"
#include "results.hpp"

namespace talweg::python {
namespace {

// `equations` is a Code, or a list of formulas.
RootResult find_root(nb::handle equations, const nb::dict& given) {
  Keywords keywords("root", given);
  RootOptions options;
  std::vector<std::string> names;
  keywords.read("names", names);
  keywords.finish(options);
  // The library numbers the unknowns of code.
  const auto number = [&](std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) name = "p" + std::to_string(found - names.begin());
  };
  for (Bound& bound : options.bounds) number(bound.name);
  for (NamedValue& fixed : options.fix) number(fixed.name);
  const auto solve = [&](const Equations& stated) {
    RootResult result = without_gil([&] { return root(stated, options); });
    for (std::size_t k = 0; k < names.size(); ++k) result.parameters.at(k).name = names[k];
    return result;
  };
  if (!nb::isinstance<Code>(equations)) return solve(nb::cast<std::vector<std::string>>(equations));
  Code& code = nb::cast<Code&>(equations);
  if (code.traced() && code.confirm(code.start())) {
    RootResult result = solve(code.replayed());
    if (code.confirm(result.x, result.residuals)) return result;
  }
  // It calls the function once, to count the equations.
  if (options.max_evaluations > 1) --*options.max_evaluations;
  return solve(code.vector_callbacks());
}

const Bindings root_bindings([](nb::module_& module) {
  bind_report<RootResult, Result>(module, "RootResult")
      .def_prop_ro("residuals", getter(&RootResult::residuals))
      .def_prop_ro("trace", getter(&RootResult::trace));
  module.def("root", find_root);
});

}  // namespace
}  // namespace talweg::python
