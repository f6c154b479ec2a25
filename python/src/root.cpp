// Bindings for `talweg.root`.
#include "talweg/root.hpp"

#include <algorithm>
#include <cmath>

#include "code.hpp"
#include "core/fail.hpp"
#include "keywords.hpp"
#include "results.hpp"
#include "solve/differences/callbacks.hpp"
#include "solve/roots/roots.hpp"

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

// A function of one number. It takes about ten calls to solve, which is less than a trace would
// cost.
class ScalarEquation {
 public:
  explicit ScalarEquation(nb::handle function) : function_(function) {}

  // The last two readings are the ends of a bracket, which the solver asks for again.
  double operator()(double x) {
    for (const auto& [known, value] : last_) {
      if (known == x) return value;
    }
    ++calls_;
    last_ = {last_[1], std::pair(x, value_at(function_, x))};
    return last_[1].second;
  }

  // Returns (status, message, root, iterations, calls).
  nb::tuple solve(Interval ends, const descent::RootSettings& settings, bool searching) {
    const descent::Box box({ends});
    const double middle = ends.lower / 2 + ends.upper / 2;
    const VectorCallbacks code = {.values = [this](auto x, auto out) { out[0] = (*this)(x[0]); }};
    const auto evaluator = descent::make_evaluator(code, box, {&middle, 1});
    const descent::RootTask task = {
        *evaluator, box, {.exact_gradient = false, .exact_hessian = false, .opaque = true}};
    descent::Progress progress;
    progress.skip(calls_ - 2);
    const descent::RootOutcome found =
        searching ? descent::find_root(task, {&middle, 1}, settings, progress)
                  : descent::bracketed_root(task, ends, settings, progress);
    return nb::make_tuple(to_string(found.status), found.message, found.x.at(0),
                          progress.iterations(), calls_);
  }

 private:
  nb::handle function_;
  std::array<std::pair<double, double>, 2> last_ = {{{unknown, unknown}, {unknown, unknown}}};
  std::size_t calls_ = 0;
};

nb::tuple root_between(nb::handle function, double a, double b, bool halving,
                       std::optional<double> xtol, std::optional<std::size_t> max_iterations) {
  if (!std::isfinite(a) || !std::isfinite(b)) fail("the ends of the bracket must be finite");
  ScalarEquation equation(function);
  const double at_a = equation(a);
  const double at_b = equation(b);
  if ((at_a > 0 && at_b > 0) || (at_a < 0 && at_b < 0))
    throw nb::value_error("f(a) and f(b) must have different signs");
  if (at_a == 0 || at_b == 0) return nb::make_tuple("converged", "", at_a == 0 ? a : b, 0, 2);
  const RootMethod method = halving ? RootMethod::bisection : RootMethod::brent;
  return equation.solve({std::min(a, b), std::max(a, b)},
                        {.method = method, .xtol = xtol, .max_iterations = max_iterations}, true);
}

// None if secants from the two points meet no change of sign.
nb::object root_near(nb::handle function, double x0, double x1, std::optional<double> xtol,
                     std::optional<std::size_t> max_iterations) {
  ScalarEquation equation(function);
  const std::optional<Interval> ends = descent::bracket_by_secants(std::ref(equation), x0, x1);
  if (!ends) return nb::none();
  return equation.solve(
      *ends, {.method = RootMethod::brent, .xtol = xtol, .max_iterations = max_iterations}, false);
}

const Bindings root_bindings([](nb::module_& module) {
  bind_report<RootResult, Result>(module, "RootResult")
      .def_prop_ro("residuals", getter(&RootResult::residuals))
      .def_prop_ro("trace", getter(&RootResult::trace));
  module.def("root", find_root);
  module.def("root_near", root_near, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
  module.def("root_between", root_between, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg().none());
});

}  // namespace
}  // namespace talweg::python
