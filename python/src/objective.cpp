// Bindings for `talweg.minimize`, `maximize`, `compare`, `grad` and `hessian`.
#include "objective.hpp"

#include <algorithm>
#include <cmath>

#include "core/recent.hpp"
#include "results.hpp"

namespace talweg::python {
namespace {

struct KnownProblem {
  std::string key;
  Goal goal;
  Graph graph;
  NodeId root;
  Problem problem;
};

Recent<KnownProblem>& known_problems() {
  static Recent<KnownProblem> known;
  return known;
}

}  // namespace

ObjectiveCall::ObjectiveCall(nb::object objective, const nb::dict& given, bool maximize,
                             std::string key)
    : objective_(std::move(objective)),
      keywords_(maximize ? "maximize" : "minimize", given),
      goal_(maximize ? Goal::maximize : Goal::minimize),
      key_(std::move(key)) {
  if (nb::isinstance<Code>(objective_)) code_ = nb::inst_ptr<Code>(objective_);
  if (const nb::handle constraints = keywords_.take("subject_to"); constraints.is_valid())
    read_constraints(constraints);
  keywords_.finish(options_);
  if (code_ != nullptr) options_.start.ordered.assign(code_->start().begin(), code_->start().end());
}

// Each is a relation, or (Code, limits).
void ObjectiveCall::read_constraints(nb::handle constraints) {
  for (const nb::handle each : constraints) {
    if (nb::isinstance<nb::str>(each)) {
      options_.subject_to.emplace_back(nb::cast<std::string>(each));
    } else {
      constraints_.push_back({nb::cast<Code*>(each[0]), intervals_of(each[1])});
    }
  }
}

Function ObjectiveCall::function() const {
  if (code_ == nullptr) return nb::cast<std::string>(objective_);
  return code_->traced() ? Function(code_->replayed()) : Function(code_->callbacks());
}

MinimizeOptions ObjectiveCall::options() const {
  MinimizeOptions all = options_;
  for (const auto& [code, limits] : constraints_) {
    all.subject_to.push_back(code->traced() ? Constraint(code->replayed(), limits)
                                            : Constraint(code->vector_callbacks(), limits));
  }
  return all;
}

// A Problem copies its columns, and moves a start that lies outside its bounds.
bool ObjectiveCall::reusable() const {
  if (key_.empty() || code_ == nullptr || code_->parts().size() != 1 ||
      !code_->recording().columns().empty())
    return false;
  const std::vector<Interval>& box = options_.box;
  if (!box.empty() && box.size() != code_->start().size()) return false;
  for (std::size_t i = 0; i < code_->start().size(); ++i) {
    const double x = code_->start()[i];
    if (!std::isfinite(x) || (!box.empty() && (x < box[i].lower || x > box[i].upper))) return false;
  }
  return true;
}

void ObjectiveCall::keep(Problem problem) const {
  if (reusable())
    known_problems().keep(
        {key_, goal_, code_->recording().graph, code_->parts()[0].node, std::move(problem)});
}

bool ObjectiveCall::confirm(std::span<const double> x) {
  bool confirmed = code_ == nullptr || code_->confirm(x);
  for (const Limited& constraint : constraints_)
    confirmed = constraint.code->confirm(x) && confirmed;
  return confirmed;
}

bool ObjectiveCall::confirm(Problem& problem, std::span<const double> x) {
  if (code_ == nullptr || !code_->traced() || !constraints_.empty() || !options_.penalties.empty())
    return confirm(x);
  const double value = problem.value(x);
  return code_->confirm(x, {&value, 1});
}

Problem ObjectiveCall::problem() {
  if (code_ != nullptr) confirm(code_->start());
  return Problem(function(), options(), goal_);
}

// The problem may be an earlier call's, with that call's start.
Problem ObjectiveCall::checked_problem() {
  std::optional<KnownProblem> known;
  if (reusable()) {
    known = known_problems().take([&](const KnownProblem& entry) {
      return entry.key == key_ && entry.goal == goal_ && entry.root == code_->parts()[0].node &&
             entry.problem.size() == code_->start().size() &&
             entry.graph == code_->recording().graph;
    });
  }
  Problem made = known ? std::move(known->problem) : Problem(function(), options(), goal_);
  const std::span<const double> start = reusable() ? code_->start() : made.start();
  if (code_ != nullptr && code_->traced() && code_->has_gradient() && options_.penalties.empty()) {
    const std::vector<double> exact = made.gradient(start);
    const bool sloping = std::ranges::any_of(exact, [](double slope) { return slope != 0; });
    wrong_gradient_ = !code_->gradient_matches(start, exact) && sloping;
    // Two gradients that agree vouch for the trace as well as its value would.
    if (sloping && !wrong_gradient_ && constraints_.empty()) return made;
  }
  if (confirm(made, start)) return made;
  return Problem(function(), options(), goal_);
}

MinimizeResult ObjectiveCall::solve() {
  while (true) {
    Problem made = checked_problem();
    const std::span<const double> start = reusable() ? code_->start() : made.start();
    MinimizeResult result = without_gil([&] { return made.solve(start); });
    const bool ran_away = result.status == Status::unbounded || result.status == Status::diverged;
    if (!ran_away && !confirm(made, result.x)) continue;
    if (wrong_gradient_ && code_->traced()) {
      result.warnings.push_back({"wrong_gradient",
                                 {},
                                 "The gradient that was given is not that of the function at the "
                                 "start, so the exact one was used."});
    }
    keep(std::move(made));
    return result;
  }
}

std::vector<double> ObjectiveCall::derivatives(bool second) {
  Problem made = checked_problem();
  const std::span<const double> at = reusable() ? code_->start() : made.start();
  std::vector<double> found =
      without_gil([&] { return second ? made.hessian(at) : made.gradient(at); });
  keep(std::move(made));
  return found;
}

nb::object trace_arrays(const Trace& trace) {
  if (trace.size() == 0) return nb::none();
  return nb::make_tuple(to_numpy(trace.points, {trace.size(), trace.variables}),
                        to_numpy(trace.objective), to_numpy(trace.gradient_norm));
}

namespace {

Comparisons compare_methods(ObjectiveCall& call, const std::vector<std::string>& names) {
  std::vector<Method> methods(names.size());
  std::ranges::transform(names, methods.begin(), method_named);
  (void)call.problem();
  while (true) {
    const Function function = call.function();
    const MinimizeOptions options = call.options();
    Comparisons found =
        without_gil([&] { return compare(function, options, methods, call.goal()); });
    if (call.confirm(found.best().result.x)) return found;
  }
}

nb::object square_or_none(const std::vector<double>& entries, std::size_t size) {
  return entries.empty() ? nb::none() : to_numpy(entries, {size, size});
}

nb::object surface_arrays(const MinimizeResult& result) {
  if (result.surface.values.empty()) return nb::none();
  nb::list axes;
  Shape shape;
  for (const std::vector<double>& axis : result.surface.axes) {
    axes.append(to_numpy(axis));
    shape.push_back(axis.size());
  }
  return nb::make_tuple(axes, to_numpy(result.surface.values, shape));
}

void bind_minimize_result(nb::module_& module) {
  using Found = const MinimizeResult&;
  bind_report<MinimizeResult, Result>(module, "MinimizeResult")
      .def_ro("model", &MinimizeResult::model)
      .def_ro("maximized", &MinimizeResult::maximized)
      .def_ro("gradient_evaluations", &MinimizeResult::gradient_evaluations)
      .def_ro("hessian_evaluations", &MinimizeResult::hessian_evaluations)
      .def_prop_ro("gradient", [](Found found) { return to_numpy(found.gradient); })
      .def_prop_ro("hessian",
                   [](Found found) { return square_or_none(found.hessian, found.x.size()); })
      .def_prop_ro(
          "inverse_hessian",
          [](Found found) { return square_or_none(found.inverse_hessian, found.x.size()); })
      .def_prop_ro(
          "checked_hessian",
          [](Found found) { return square_or_none(found.checked_hessian, found.x.size()); })
      .def_prop_ro("trace", [](Found found) { return trace_arrays(found.trace); })
      .def_prop_ro("surface", surface_arrays)
      .def_prop_ro(
          "constraints",
          [](Found found) {
            nb::list tuples;
            for (const ConstraintState& c : found.constraints)
              tuples.append(nb::make_tuple(c.text, c.value, c.multiplier, c.active, c.violation));
            return tuples;
          })
      .def_prop_ro("minima", [](Found found) {
        nb::list tuples;
        for (const auto& [x, objective, hits] : found.minima)
          tuples.append(nb::make_tuple(to_numpy(x), objective, hits));
        return tuples;
      });
}

const Bindings objective_bindings([](nb::module_& module) {
  bind_minimize_result(module);
  nb::class_<Problem>(module, "Problem")
      .def_prop_ro("names",
                   [](const Problem& problem) {
                     nb::list names;
                     for (std::size_t i = 0; i < problem.size(); ++i) names.append(problem.name(i));
                     return names;
                   })
      .def("values", [](Problem& problem, nb::handle points) {
        const Array at(points);
        return to_numpy(without_gil([&] { return problem.values(at.values); }));
      });
  nb::class_<ObjectiveCall>(module, "ObjectiveCall")
      .def(nb::init<nb::object, const nb::dict&, bool, std::string>())
      .def("problem", &ObjectiveCall::problem, nb::keep_alive<0, 1>())
      .def("solve", &ObjectiveCall::solve)
      .def("compare", compare_methods)
      .def("confirm",
           [](ObjectiveCall& call, nb::handle x) { return call.confirm(Array(x).values); })
      .def("derivatives",
           [](ObjectiveCall& call, bool second) { return to_numpy(call.derivatives(second)); });
  bind_report<Comparisons>(module, "Comparisons")
      .def_prop_ro("runs",
                   [](const Comparisons& all) {
                     nb::list runs;
                     for (const Comparison& run : all.runs)
                       runs.append(nb::make_tuple(to_string(run.method), MinimizeResult(run.result),
                                                  run.seconds));
                     return runs;
                   })
      .def_prop_ro("best", [](const Comparisons& all) { return to_string(all.best().method); });
});

}  // namespace
}  // namespace talweg::python
