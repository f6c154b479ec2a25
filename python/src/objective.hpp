// The arguments of one minimization, as the library takes them.
#pragma once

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
  bool wrong_gradient_ = false;
};

/// (points, objective, gradient norms), or None if no trace was kept.
[[nodiscard]] nb::object trace_arrays(const Trace& trace);

}  // namespace talweg::python
