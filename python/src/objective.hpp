// The arguments of one minimization, as the library takes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "code.hpp"
#include "keywords.hpp"
#include "talweg/minimize.hpp"

namespace talweg::python {

/// Made by `talweg._minimize.prepare`. It must outlive any Problem that it makes.
class ObjectiveCall {
 public:
  /// The objective is a formula or a Code. Calls whose `key` is the same, and is not empty, differ
  /// in no option but the start.
  ObjectiveCall(nb::object objective, const nb::dict& given, bool maximize, std::string key);

  [[nodiscard]] Function function() const;
  [[nodiscard]] MinimizeOptions options() const;
  [[nodiscard]] Goal goal() const { return goal_; }
  /// Any traces are first checked at the start.
  [[nodiscard]] Problem problem();

  [[nodiscard]] MinimizeResult solve();
  /// The gradient at the start, or the Hessian.
  [[nodiscard]] std::vector<double> derivatives(bool second);
  /// Checks the traces at x. If one is false it becomes a callback, and the result is false.
  bool confirm(std::span<const double> x);

 private:
  struct Limited {
    Code* code;
    std::vector<Interval> limits;
  };

  void read_options();
  void read_constraints(nb::handle constraints);
  [[nodiscard]] bool reusable() const;
  [[nodiscard]] Problem checked_problem();
  bool confirm(Problem& problem, std::span<const double> x);
  void keep(Problem problem) const;

  nb::object objective_;
  Code* code_ = nullptr;
  Keywords keywords_;
  Goal goal_;
  std::string key_;
  MinimizeOptions options_;
  std::vector<Limited> constraints_;
  std::optional<Columns> data_;
  bool wrong_gradient_ = false;
};

/// Reads the keywords that `minimize` and `root` have in common.
template <class Options>
void read_shared_options(Keywords& keywords, Options& options, std::optional<Columns>& data) {
  keywords.read("start", options.start);
  keywords.read("bounds", options.bounds);
  if (const nb::handle box = keywords.take("box"); box.is_valid()) options.box = intervals_of(box);
  keywords.read("fix", options.fix);
  keywords.read("step", options.step);
  keywords.read("xtol", options.xtol);
  keywords.read("ftol", options.ftol);
  keywords.read("max_iter", options.max_iterations);
  keywords.read("trace", options.trace);
  if (const nb::handle table = keywords.take("data"); table.is_valid())
    options.data = data.emplace(table).data();
  if (const nb::handle callback = keywords.take("callback"); callback.is_valid()) {
    options.callback = [callback](const Iterate& at) {
      const nb::gil_scoped_acquire held;
      return nb::cast<bool>(callback(at.iteration, to_numpy(at.x), at.objective, at.gradient_norm));
    };
  }
}

/// (points, objective, gradient norms), or None if no trace was kept.
[[nodiscard]] nb::object trace_arrays(const Trace& trace);

}  // namespace talweg::python
