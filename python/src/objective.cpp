// Bindings for `talweg.minimize`, `maximize`, `compare`, `grad` and `hessian`.
#include <algorithm>
#include <cmath>

#include "code.hpp"
#include "core/recent.hpp"
#include "keywords.hpp"
#include "results.hpp"
#include "search_rules.hpp"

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

// The arguments of one minimization, from `talweg._minimize.prepare`.
class ObjectiveCall {
 public:
  // The objective is a formula or a Code. Calls whose `key` is the same, and is not empty, differ
  // in no option but the start.
  ObjectiveCall(nb::object objective, const nb::dict& given, bool maximize, std::string key)
      : objective_(std::move(objective)),
        keywords_(maximize ? "maximize" : "minimize", given),
        goal_(maximize ? Goal::maximize : Goal::minimize),
        key_(std::move(key)) {
    if (nb::isinstance<Code>(objective_)) code_ = nb::inst_ptr<Code>(objective_);
    if (const nb::handle constraints = keywords_.take("subject_to"); constraints.is_valid())
      read_constraints(constraints);
    if (const nb::handle rules = keywords_.take("rules"); rules.is_valid())
      options_.rules = search_rules_of(rules);
    keywords_.finish(options_);
    if (code_ != nullptr)
      options_.start.ordered.assign(code_->start().begin(), code_->start().end());
  }

  MinimizeResult solve() {
    while (true) {
      Problem made = checked_problem();
      const std::span<const double> start = start_of(made);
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

  // The gradient at the start, or the Hessian.
  nb::object derivatives(bool second) {
    Problem made = checked_problem();
    const std::span<const double> at = start_of(made);
    const std::vector<double> found =
        without_gil([&] { return second ? made.hessian(at) : made.gradient(at); });
    keep(std::move(made));
    return to_numpy(found);
  }

  nb::object values(nb::handle points) {
    confirm_start();
    Problem made = new_problem();
    const Array at(points);
    return to_numpy(without_gil([&] { return made.values(at.values); }));
  }

  nb::list names() {
    confirm_start();
    const Problem made = new_problem();
    nb::list all;
    for (std::size_t i = 0; i < made.size(); ++i) all.append(made.name(i));
    return all;
  }

  Comparisons compare_methods(const std::vector<std::string>& names) {
    std::vector<Method> methods(names.size());
    std::ranges::transform(names, methods.begin(), method_named);
    confirm_start();
    while (true) {
      const Function stated = function();
      const MinimizeOptions all = options();
      Comparisons found = without_gil([&] { return compare(stated, all, methods, goal_); });
      if (confirm(found.best().result.x)) return found;
    }
  }

  nb::object landscapes(const nb::dict& given) {
    confirm_start();
    return surveyed(given, [this, stated = function(), all = options()](LandscapeOptions view) {
      view.goal = goal_;
      return std::vector{landscape(stated, all, view)};
    });
  }

  template <class Found>
  Album album_of(const Found& found) {
    confirm_start();
    return album(function(), options(), found);
  }

  // Checks the traces at x. If one is false it becomes a callback, and the result is false.
  bool confirm(std::span<const double> x) {
    bool confirmed = code_ == nullptr || code_->confirm(x);
    for (const Limited& constraint : constraints_)
      confirmed = constraint.code->confirm(x) && confirmed;
    return confirmed;
  }

 private:
  struct Limited {
    Code* code;
    std::vector<Interval> limits;
  };

  // Each is a relation, or (Code, limits).
  void read_constraints(nb::handle constraints) {
    for (const nb::handle each : constraints) {
      if (nb::isinstance<nb::str>(each)) {
        options_.subject_to.emplace_back(nb::cast<std::string>(each));
      } else {
        constraints_.push_back({nb::cast<Code*>(each[0]), intervals_of(each[1])});
      }
    }
  }

  [[nodiscard]] Function function() const {
    if (code_ == nullptr) return nb::cast<std::string>(objective_);
    return code_->traced() ? Function(code_->replayed()) : Function(code_->callbacks());
  }

  [[nodiscard]] MinimizeOptions options() const {
    MinimizeOptions all = options_;
    for (const auto& [code, limits] : constraints_) {
      all.subject_to.push_back(code->traced() ? Constraint(code->replayed(), limits)
                                              : Constraint(code->vector_callbacks(), limits));
    }
    return all;
  }

  // A Problem copies its columns, and moves a start that lies outside its bounds.
  [[nodiscard]] bool reusable() const {
    if (key_.empty() || code_ == nullptr || code_->parts().size() != 1 ||
        !code_->recording().columns().empty())
      return false;
    const std::vector<Interval>& box = options_.box;
    if (!box.empty() && box.size() != code_->start().size()) return false;
    for (std::size_t i = 0; i < code_->start().size(); ++i) {
      const double x = code_->start()[i];
      if (!std::isfinite(x) || (!box.empty() && (x < box[i].lower || x > box[i].upper)))
        return false;
    }
    return true;
  }

  void keep(Problem problem) const {
    if (reusable())
      known_problems().keep(
          {key_, goal_, code_->recording().graph, code_->parts()[0].node, std::move(problem)});
  }

  bool confirm(Problem& problem, std::span<const double> x) {
    if (code_ == nullptr || !code_->traced() || !constraints_.empty() ||
        !options_.penalties.empty())
      return confirm(x);
    const double value = problem.value(x);
    return code_->confirm(x, {&value, 1});
  }

  void confirm_start() {
    if (code_ != nullptr) confirm(code_->start());
  }

  [[nodiscard]] Problem new_problem() const { return Problem(function(), options(), goal_); }

  // A problem that is reused has an earlier call's start.
  [[nodiscard]] std::span<const double> start_of(const Problem& problem) const {
    return reusable() ? code_->start() : problem.start();
  }

  Problem checked_problem() {
    std::optional<KnownProblem> known;
    if (reusable()) {
      known = known_problems().take([&](const KnownProblem& entry) {
        return entry.key == key_ && entry.goal == goal_ && entry.root == code_->parts()[0].node &&
               entry.problem.size() == code_->start().size() &&
               entry.graph == code_->recording().graph;
      });
    }
    Problem made = known ? std::move(known->problem) : new_problem();
    const std::span<const double> start = start_of(made);
    if (code_ != nullptr && code_->traced() && code_->has_gradient() &&
        options_.penalties.empty()) {
      const std::vector<double> exact = made.gradient(start);
      const bool sloping = std::ranges::any_of(exact, [](double slope) { return slope != 0; });
      wrong_gradient_ = !code_->gradient_matches(start, exact) && sloping;
      // Two gradients that agree confirm the trace as well as its value would.
      if (sloping && !wrong_gradient_ && constraints_.empty()) return made;
    }
    if (confirm(made, start)) return made;
    return new_problem();
  }

  nb::object objective_;
  Code* code_ = nullptr;
  Keywords keywords_;
  Goal goal_;
  std::string key_;
  MinimizeOptions options_;
  std::vector<Limited> constraints_;
  bool wrong_gradient_ = false;
};

void bind_minimize_result(nb::module_& module) {
  const auto square = [](std::vector<double> MinimizeResult::* matrix) {
    return [matrix](const MinimizeResult& found) -> nb::object {
      return (found.*matrix).empty() ? nb::none()
                                     : to_numpy(found.*matrix, Shape(2, found.x.size()));
    };
  };
  bind_report<MinimizeResult, Result>(module, "MinimizeResult")
      .def_ro("model", &MinimizeResult::model)
      .def_ro("maximized", &MinimizeResult::maximized)
      .def_ro("gradient_evaluations", &MinimizeResult::gradient_evaluations)
      .def_ro("hessian_evaluations", &MinimizeResult::hessian_evaluations)
      .def_prop_ro("gradient", getter(&MinimizeResult::gradient))
      .def_prop_ro("hessian", square(&MinimizeResult::hessian))
      .def_prop_ro("inverse_hessian", square(&MinimizeResult::inverse_hessian))
      .def_prop_ro("checked_hessian", square(&MinimizeResult::checked_hessian))
      .def_ro("level", &MinimizeResult::level)
      .def_prop_ro("profiles", getter(&MinimizeResult::profiles))
      .def_prop_ro("trace", getter(&MinimizeResult::trace))
      .def_prop_ro("surface", getter(&MinimizeResult::surface))
      .def_prop_ro("minima", getter(&MinimizeResult::minima))
      .def_prop_ro("constraints", [](const MinimizeResult& found) {
        using State = ConstraintState;
        return tuples_of(found.constraints, &State::text, &State::value, &State::multiplier,
                         &State::active, &State::violation);
      });
}

const Bindings objective_bindings([](nb::module_& module) {
  bind_minimize_result(module);
  nb::class_<ObjectiveCall>(module, "ObjectiveCall")
      .def(nb::init<nb::object, const nb::dict&, bool, std::string>())
      .def("solve", &ObjectiveCall::solve)
      .def("derivatives", &ObjectiveCall::derivatives)
      .def("values", &ObjectiveCall::values)
      .def("names", &ObjectiveCall::names)
      .def("compare", &ObjectiveCall::compare_methods)
      .def("landscapes", &ObjectiveCall::landscapes)
      .def("album", &ObjectiveCall::album_of<MinimizeResult>, nb::keep_alive<0, 1>(),
           nb::keep_alive<0, 2>())
      .def("album", &ObjectiveCall::album_of<Comparisons>, nb::keep_alive<0, 1>(),
           nb::keep_alive<0, 2>())
      .def("confirm",
           [](ObjectiveCall& call, nb::handle x) { return call.confirm(Array(x).values); });
  const auto run_tuple = [](const Comparison& run) {
    return nb::make_tuple(to_string(run.method), MinimizeResult(run.result), run.seconds);
  };
  bind_report<Comparisons>(module, "Comparisons")
      .def_prop_ro("runs", [=](const Comparisons& all) { return list_of(all.runs, run_tuple); })
      .def_prop_ro("best", [](const Comparisons& all) { return to_string(all.best().method); });
});

}  // namespace
}  // namespace talweg::python
