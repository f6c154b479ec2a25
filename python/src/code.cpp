// A Python function of a vector, traced if it can be: an objective, constraints, or residuals.
#include "code.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "problem/objective/tape.hpp"

namespace talweg::python {

void fill_from(nb::handle numbers, std::span<double> out, const char* what) {
  if (out.size() == 1 && PyFloat_Check(numbers.ptr())) {
    out[0] = PyFloat_AS_DOUBLE(numbers.ptr());
    return;
  }
  const Array array(numbers, what);
  if (array.size() != out.size()) {
    if (out.size() == 1)
      fail("the function must return a scalar value, but it returns {}",
           count_of(array.size(), "value"));
    fail("{} has {}, where there must be {}", what, count_of(array.size(), "value"), out.size());
  }
  std::ranges::copy(array.values, out.begin());
}

Code::Code(nb::object function, nb::handle start, nb::dict derivatives, std::string reason)
    : function_(std::move(function)),
      derivatives_(std::move(derivatives)),
      recording_(std::make_shared<Recording>(0, Array(start, "the start").copy(), false)),
      reason_(std::move(reason)) {
  if (recording_->point.empty()) fail("the start has no values");
  if (!reason_.empty()) return;
  trace(false);
  if (!traced() || !needs_second_check(this->start())) return;
  const std::vector<double> point = nearby_point(this->start());
  const std::vector<double> values = traced_values(point);
  const nb::object called = tracing("attempt")(callee(), to_numpy(point));
  if (!called.is_none()) compare(point, values, Array(called).values);
}

void Code::trace(bool mirrored) {
  if (mirrored) recording_ = std::make_shared<Recording>(0, recording_->point, true);
  const auto arguments = [&] {
    Graph& graph = recording_->graph;
    const std::size_t size = start().size();
    const NodeId all = size == 1 ? graph.parameter(0) : graph.window(0, 1, graph.extent_of(size));
    return nb::make_tuple(to_python(Tracer(recording_, {all}, {size})));
  };
  const auto finish = [&](const Tracer& result) { parts_ = runs_of(result); };
  if (record(recording_, callee(), arguments, finish)) return;
  if (recording_->remedy == Remedy::mirror) return trace(true);
  use_callback(recording_->refusal);
}

void Code::call(nb::handle function, std::span<const double> x, std::span<double> out,
                const char* what) {
  const HeldGil held;
  fill_from(function(to_numpy(x)), out, what);
}

Traced Code::replayed() const {
  std::vector<NodeId> roots;
  for (const auto [node, count] : parts_)
    roots.insert(roots.end(), recording_->graph[node].per_row() ? 1 : count, node);
  std::vector<std::span<const double>> columns;
  for (const Recording::Captured& column : recording_->columns())
    columns.push_back(column.numbers.values);
  return replay(recording_->graph, std::move(roots), std::move(columns));
}

Callbacks Code::callbacks() const {
  using In = std::span<const double>;
  using Out = std::span<double>;
  if (!has_gradient() && !derivatives_.contains("value_and_gradient")) warn_if_slow();
  Callbacks found;
  found.value = [this](In x) {
    double value = 0;
    call(x, {&value, 1});
    return value;
  };
  if (derivatives_.contains("value_and_gradient")) {
    found.value_and_gradient = [this](In x, Out gradient) {
      const HeldGil held;
      ++calls_;
      const nb::object both = derivatives_["value_and_gradient"](to_numpy(x));
      double value = 0;
      fill_from(both[0], {&value, 1}, "the function's result");
      fill_from(both[1], gradient, "the gradient");
      return value;
    };
  } else if (has_gradient()) {
    found.value_and_gradient = [value = found.value, code = nb::handle(derivatives_["gradient"])](
                                   In x, Out gradient) {
      const double here = value(x);
      call(code, x, gradient, "the gradient");
      return here;
    };
  }
  if (derivatives_.contains("hessian"))
    found.hessian = [code = nb::handle(derivatives_["hessian"])](In x, Out hessian) {
      call(code, x, hessian);
    };
  if (derivatives_.contains("hessian_times")) {
    found.hessian_times = [this](In x, In direction, Out product) {
      const HeldGil held;
      fill_from(derivatives_["hessian_times"](to_numpy(x), to_numpy(direction)), product,
                "the Hessian's product");
    };
  }
  return found;
}

VectorCallbacks Code::vector_callbacks() const {
  if (!derivatives_.contains("jacobian")) warn_if_slow();
  VectorCallbacks found = {
      .count = Array(callee()(to_numpy(start())), "the function's result").size(),
      .values = [this](std::span<const double> x, std::span<double> values) { call(x, values); }};
  if (derivatives_.contains("jacobian"))
    found.jacobian = [code = nb::handle(derivatives_["jacobian"])](auto x, auto jacobian) {
      call(code, x, jacobian);
    };
  return found;
}

bool Code::confirm(std::span<const double> x, std::span<const double> values) {
  if (!traced()) return true;
  const nb::object result = callee()(to_numpy(x));
  if (!PyFloat_Check(result.ptr()))
    return compare(x, values, Array(result, "the function's result").values);
  const double number = PyFloat_AS_DOUBLE(result.ptr());
  return compare(x, values, {&number, 1});
}

bool Code::compare(std::span<const double> x, std::span<const double> values,
                   std::span<const double> called) {
  double size = 0;
  for (const double value : called)
    size = std::isfinite(value) ? std::max(size, std::abs(value)) : size;
  largest_ = std::max(largest_, size);
  // A sum of squared residuals has far fewer good digits than the numbers that went into it.
  constexpr double rounding_of_size = 1e-8;
  constexpr double rounding_of_largest = 1e-12;
  const double slack = rounding_of_size * size + rounding_of_largest * largest_;
  if (same_values(values, called, slack)) return true;
  // Where its terms cancel, as those of sum(w) - 1 do, their size shows only at a point nearby.
  constexpr double rounding_of_change = 1e-7;
  const std::vector<double> nearby = traced_values(nearby_point(x));
  double change = 0;
  for (std::size_t k = 0; k < std::min(nearby.size(), values.size()); ++k) {
    if (std::isfinite(nearby[k] - values[k]))
      change = std::max(change, std::abs(nearby[k] - values[k]));
  }
  if (same_values(values, called, slack + rounding_of_change * change)) return true;
  use_callback(false_trace(function_));
  return false;
}

bool Code::has_gradient() const { return derivatives_.contains("gradient"); }

bool Code::gradient_matches(std::span<const double> x, std::span<const double> exact) const {
  std::vector<double> given(exact.size());
  call(derivatives_["gradient"], x, given, "the gradient");
  double size = 0;
  for (const double slope : exact) size = std::max(size, std::abs(slope));
  // It may itself come from differences.
  constexpr double error_of_differences = 1e-3;
  return same_values(exact, given, error_of_differences * size);
}

void Code::use_callback(std::string reason) {
  untraced("fall_back")(reason);
  parts_.clear();
  reason_ = std::move(reason);
  refused_ = true;
}

void Code::warn_if_slow() const {
  // A hundred times the calls is more than anyone would overlook.
  constexpr std::size_t many_variables = 100;
  if (!refused_ || start().size() <= many_variables) return;
  untraced("warn_of_slowness")(reason_,
                               fmt::format("each step takes {} calls", start().size() + 1));
}

std::vector<double> Code::traced_values(std::span<const double> x) const {
  std::vector<double> values;
  for (const auto [node, count] : parts_)
    std::ranges::copy(recording_->evaluate(node, count, x), std::back_inserter(values));
  return values;
}

namespace {

const Bindings code_bindings([](nb::module_& module) {
  nb::class_<Code>(module, "Code")
      .def(nb::init<nb::object, nb::handle, nb::dict, std::string>())
      .def_prop_ro("evaluation",
                   [](const Code& code) { return code.traced() ? "traced" : "callback"; })
      .def_prop_ro("calls", &Code::calls)
      .def_prop_ro("reason", &Code::reason);
  module.def("same_values", [](nb::handle a, nb::handle b) {
    return same_values(Array(a).values, Array(b).values);
  });
});

}  // namespace
}  // namespace talweg::python
