// Bindings for `talweg.root`.
#include "talweg/root.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "objective.hpp"
#include "solve/minimize/opaque/callbacks.hpp"
#include "solve/roots/roots.hpp"

namespace talweg::python {
namespace {

// `equations` is a Code, or a list of formulas.
RootResult find_root(nb::handle equations, const nb::dict& given) {
  Keywords keywords("root", given);
  RootOptions options;
  std::optional<Columns> data;
  read_shared_options(keywords, options, data);
  if (std::string method; keywords.read("method", method))
    options.method = root_method_named(method);
  std::vector<std::string> names;
  keywords.read("names", names);
  keywords.finish();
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
  return solve(code.vector_callbacks());
}

// SciPy hands the function a Python float. Where that raises, as at a pole, NumPy's gives infinity.
double value_at(nb::handle function, double x) {
  nb::object value;
  try {
    value = function(x);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ArithmeticError)) throw;
    value = function(to_numpy({&x, 1})[0]);
  }
  double number = 0;
  fill_from(value, {&number, 1}, "the function's result");
  return number;
}

// A bracket takes about ten calls of the function, which is less than a trace or a statement of the
// problem would cost. Returns (status, message, root, iterations, evaluations).
nb::tuple root_between(nb::handle function, double a, double b, bool halving,
                       std::optional<double> xtol, std::optional<std::size_t> max_iterations) {
  if (!std::isfinite(a) || !std::isfinite(b)) fail("the ends of the bracket must be finite");
  const double at_a = value_at(function, a);
  const double at_b = value_at(function, b);
  if ((at_a > 0 && at_b > 0) || (at_a < 0 && at_b < 0))
    throw nb::value_error("f(a) and f(b) must have different signs");
  if (at_a == 0 || at_b == 0) return nb::make_tuple("converged", "", at_a == 0 ? a : b, 0, 2);
  std::size_t evaluations = 2;
  const auto values = [&](std::span<const double> x, std::span<double> out) {
    evaluations += x[0] == a || x[0] == b ? 0 : 1;
    out[0] = x[0] == a ? at_a : x[0] == b ? at_b : value_at(function, x[0]);
  };
  const descent::Box box({{std::min(a, b), std::max(a, b)}});
  const double middle = a / 2 + b / 2;
  const auto equation =
      descent::make_evaluator(VectorCallbacks{.values = values}, box, {&middle, 1});
  descent::Progress progress;
  const descent::RootOutcome found = descent::find_root(
      {*equation, box, {.exact_gradient = false, .exact_hessian = false, .opaque = true}},
      {&middle, 1},
      {.method = halving ? RootMethod::bisection : RootMethod::brent,
       .xtol = xtol,
       .max_iterations = max_iterations},
      progress);
  return nb::make_tuple(to_string(found.status), found.message, found.x.at(0),
                        progress.iterations(), evaluations);
}

const Bindings root_bindings([](nb::module_& module) {
  nb::class_<RootResult, Result>(module, "RootResult")
      .def_prop_ro("residuals", [](const RootResult& result) { return to_numpy(result.residuals); })
      .def_prop_ro("trace", [](const RootResult& result) { return trace_arrays(result.trace); })
      .def_prop_ro("text", [](const RootResult& result) { return to_text(result); })
      .def_prop_ro("json", [](const RootResult& result) { return to_json(result); });
  module.def("root", find_root);
  module.def("root_between", root_between, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg().none());
});

}  // namespace
}  // namespace talweg::python
