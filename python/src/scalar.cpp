// Bindings for SciPy's solvers in one unknown, which call the function with plain numbers.
#include "solve/local/scalar.hpp"

#include <nanobind/stl/array.h>

#include "code.hpp"
#include "core/fail.hpp"
#include "results.hpp"
#include "solve/differences/callbacks.hpp"
#include "solve/roots/elementwise.hpp"
#include "solve/roots/roots.hpp"

namespace talweg::python {
namespace {

// SciPy hands the function a Python float. Where that raises, as at a pole, NumPy's gives infinity.
// `value` receives what it returned.
double value_at(nb::handle function, double x, nb::object& value) {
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
    nb::object value;
    last_ = {last_[1], std::pair(x, value_at(function_, x, value))};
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

// If `searching`, a pole or a jump sets off a search of the whole bracket.
nb::tuple root_between(nb::handle function, double a, double b, bool halving,
                       std::optional<double> xtol, std::optional<std::size_t> max_iterations,
                       bool searching) {
  if (!std::isfinite(a) || !std::isfinite(b)) fail("the ends of the bracket must be finite");
  ScalarEquation equation(function);
  const double at_a = equation(a);
  const double at_b = equation(b);
  if ((at_a > 0 && at_b > 0) || (at_a < 0 && at_b < 0))
    throw nb::value_error("f(a) and f(b) must have different signs");
  if (!searching && (std::isnan(at_a) || std::isnan(at_b)))
    fail("The function value at x={} is NaN; solver cannot continue.", std::isnan(at_a) ? a : b);
  if (at_a == 0 || at_b == 0) return nb::make_tuple("converged", "", at_a == 0 ? a : b, 0, 2);
  const RootMethod method = halving ? RootMethod::bisection : RootMethod::brent;
  return equation.solve({std::min(a, b), std::max(a, b)},
                        {.method = method, .xtol = xtol, .max_iterations = max_iterations},
                        searching);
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

// The tolerance is absolute if `bounded`, and otherwise relative. Returns (status, message, x,
// value, iterations, calls, the last thing that the function returned).
nb::tuple scalar_minimum(nb::handle function, const std::vector<double>& points, bool bounded,
                         std::optional<double> tolerance, std::size_t max_iterations) {
  descent::ScalarSettings settings = {.max_iterations = max_iterations};
  if (bounded) settings.absolute = tolerance;
  if (!bounded && tolerance) settings.relative = std::max(*tolerance, 2 * linalg::epsilon);
  std::size_t calls = 0;
  nb::object last;
  const auto counted = [&](double x) {
    ++calls;
    return value_at(function, x, last);
  };
  descent::Progress progress;
  const descent::Outcome found =
      descent::minimize_scalar(counted, points, bounded, settings, progress);
  return nb::make_tuple(to_string(found.status), found.message, found.point.x[0], found.point.value,
                        progress.iterations(), calls, last);
}

// Complex numbers travel as pairs of doubles. Returns (roots, states, iterations).
template <class Number>
nb::tuple roots_of_elements(nb::handle values, nb::handle slopes, nb::handle start,
                            nb::handle second, std::array<double, 3> tolerances,
                            std::size_t max_iterations) {
  constexpr std::size_t parts = std::is_same_v<Number, double> ? 1 : 2;
  const auto doubles = [](std::span<const Number> numbers) {
    return std::span(reinterpret_cast<const double*>(numbers.data()), parts * numbers.size());
  };
  const auto read = [](nb::handle given, std::span<Number> numbers) {
    fill_from(given, {reinterpret_cast<double*>(numbers.data()), parts * numbers.size()}, "x");
  };
  const auto code = [&](nb::handle function) -> typename descent::ElementwiseRoots<Number>::Code {
    if (function.is_none()) return {};
    return [=](auto x, auto out) { read(function(to_numpy(doubles(x))), out); };
  };
  std::vector<Number> x(nb::len(start) / parts);
  std::vector<Number> others(x.size());
  read(start, x);
  read(second, others);
  descent::ElementwiseRoots<Number> solver = {code(values),  code(slopes),  tolerances[0],
                                              tolerances[1], tolerances[2], max_iterations};
  solver.solve(x, others);
  std::vector<double> states(x.size());
  std::ranges::transform(solver.states, states.begin(),
                         [](descent::ElementState state) { return static_cast<int>(state); });
  return nb::make_tuple(to_numpy(doubles(x)), to_numpy(states), solver.iterations);
}

const Bindings scalar_bindings([](nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("root_near", root_near, any, any, any, any, any);
  module.def("root_between", root_between, any, any, any, any, any, any, any);
  module.def("minimize_scalar", scalar_minimum, any, any, any, any, any);
  module.def("real_roots", roots_of_elements<double>, any, any, any, any, any, any);
  module.def("complex_roots", roots_of_elements<std::complex<double>>, any, any, any, any, any,
             any);
});

}  // namespace
}  // namespace talweg::python
