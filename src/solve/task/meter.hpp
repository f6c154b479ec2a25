// Charging a function's evaluations to a budget, and keeping the best of them for when it runs out.
#pragma once

#include "core/budget.hpp"
#include "linalg/vectors.hpp"

namespace talweg::descent {

/// While it lives, its budget is the thread's, and an evaluator's `slot` points to it if it is
/// limited.
class Meter {
  Budget own_;

 public:
  Meter(Meter*& slot, std::optional<std::size_t> evaluations, std::optional<double> seconds)
      : own_(evaluations, seconds),
        budget(Budget::current() != nullptr ? *Budget::current() : own_),
        scope_(&budget),
        slot_(slot) {
    if (budget.limited()) slot = this;
  }
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { slot_ = nullptr; }

  /// Calls `evaluate`, which fills `values` for x. If the budget refuses, they are NaN instead.
  /// `rank()` is then lower for a better point.
  template <class Evaluate, class Rank>
  void charge(linalg::In x, linalg::Out values, const Evaluate& evaluate, const Rank& rank) {
    if (!budget.spend()) return std::fill(values.begin(), values.end(), unknown);
    const Budget::Scope outside(nullptr);
    evaluate();
    if (const double own = rank(); own < best_rank_) {
      best_rank_ = own;
      best_x.assign(x.begin(), x.end());
      best_values.assign(values.begin(), values.end());
    }
  }

  /// That of the larger run, if this is a part of one.
  Budget& budget;
  /// Empty until some point has finite values.
  linalg::Vector best_x;
  linalg::Vector best_values;

 private:
  Budget::Scope scope_;
  Meter*& slot_;
  double best_rank_ = infinity;
};

}  // namespace talweg::descent
