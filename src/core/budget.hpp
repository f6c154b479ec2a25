// A limit on the evaluations and the time of one run.
//
// Once either is used up, `interrupted()` is true for the run's threads, so every loop ends at its
// best point as it does on Ctrl-C. Whoever made the budget then words the ending.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>

#include "talweg/result.hpp"

namespace talweg {

class Budget {
 public:
  /// Makes a budget, or none, this thread's own for as long as it lives. The user's code is called
  /// under none, so that a solver inside it is not cut short.
  class Scope {
   public:
    explicit Scope(Budget* budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Budget* outer_;
  };

  /// The time starts now.
  Budget(std::optional<std::size_t> evaluations, std::optional<double> seconds)
      : evaluations_(evaluations), seconds_(seconds) {}

  /// Half of what is left of another, which is charged for it too.
  explicit Budget(Budget& whole);

  /// This thread's, or null.
  [[nodiscard]] static Budget* current();

  [[nodiscard]] bool limited() const { return evaluations_ || seconds_; }
  /// Counts an evaluation, or refuses it. The first is never refused, so there is a point to
  /// report.
  [[nodiscard]] bool spend();
  /// Whether an evaluation has been refused, or the time is up.
  [[nodiscard]] bool runs_out();
  /// Whether the run has been told so.
  [[nodiscard]] bool ran_out() const { return ran_out_; }
  /// If it ran out, ends the result with `iteration_limit`, and says which limit came first.
  void conclude(Result& result) const;

  /// Counts a pass over a model's rows against this thread's budget, if it has one. A callback's
  /// calls are counted in place of its passes.
  [[nodiscard]] static bool spend_pass() {
    return current() == nullptr || current()->counts_calls || current()->spend();
  }
  bool counts_calls = false;

 private:
  Budget* whole_ = nullptr;
  std::optional<std::size_t> evaluations_;
  std::optional<double> seconds_;
  std::chrono::steady_clock::time_point begun_ = std::chrono::steady_clock::now();
  std::atomic<std::size_t> spent_ = 0;
  std::atomic<bool> ran_out_ = false;
};

/// Returns `run()`, under the budget of the options. A part of a larger run shares that run's.
template <class Options, class Run>
auto within_budget(const Options& options, const Run& run) {
  if (Budget::current() != nullptr || !(options.max_evaluations || options.max_seconds))
    return run();
  Budget budget(options.max_evaluations, options.max_seconds);
  const Budget::Scope scope(&budget);
  auto result = run();
  budget.conclude(result);
  if constexpr (requires { result.groups; }) {
    for (Result& group : result.groups) {
      if (group.status == Status::interrupted) budget.conclude(group);
    }
  }
  return result;
}

/// For a search for starts, which must leave something for the descent.
template <class Run>
auto within_half_of_budget(const Run& run) {
  if (Budget::current() == nullptr) return run();
  Budget half(*Budget::current());
  const Budget::Scope scope(&half);
  return run();
}

}  // namespace talweg
