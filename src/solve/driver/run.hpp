// The state of one run of a local method. driver.cpp takes its steps, and stopping.cpp ends it.
#pragma once

#include "solve/methods/stepper.hpp"
#include "solve/optimality/verdict.hpp"
#include "solve/task/watch.hpp"

namespace talweg::descent {

class Run {
 public:
  Run(const Task& task, In start, const Settings& settings, Progress& progress);

  Outcome run(bool verdict_first);

 private:
  // driver.cpp
  bool evaluate(Point& point) const;
  bool begin();
  bool sidestep();
  [[nodiscard]] double gradient_norm() const;
  void note_reach();
  bool step();
  void arrive();
  [[nodiscard]] bool stagnant() const;
  [[nodiscard]] std::optional<Status> hopeless() const;
  [[nodiscard]] bool running_away() const;
  [[nodiscard]] bool wandered() const;

  // stopping.cpp
  bool ends_here(bool stuck);
  [[nodiscard]] bool helped() const;
  [[nodiscard]] const Point& rival() const;
  [[nodiscard]] bool seems_settled() const;
  [[nodiscard]] bool moved_less_than(double share, double remembered) const;
  [[nodiscard]] std::string rule_met(bool stuck) const;
  bool ends_by_rule(bool stuck);
  Verdict verdict_on(const Point& point, bool exhausted, bool brief = false);
  bool zero_is_minimum(bool exhausted, Verdict& verdict);
  bool conclude(bool stuck);
  bool accept(Verdict verdict);
  bool follow(Vector lower);
  void restart();
  bool give_up(Finding finding);
  bool settle(Status status, std::string message = {});
  Outcome finish(Status status, std::string message = {});
  Outcome finish_at_limit();

  // finishing.cpp
  [[nodiscard]] bool hasty() const;
  bool ends_in_haste(bool& stuck);
  void take_care(Care care);
  bool finishes_by_newton();

  const Task& task_;
  const Settings& settings_;
  Progress& progress_;
  bool uses_gradient_;
  std::size_t limit_;
  double trigger_;  // The relative step at which to ask for the verdict.
  Vector reach_;    // The largest size that each variable has had.
  std::unique_ptr<Stepper> stepper_;
  Point current_;
  Point previous_;
  Point best_;  // Kept only for methods that can go uphill.
  bool has_stepped_ = false;
  std::size_t iterations_ = 0;
  double first_value_ = unknown;

  double slope_ = unknown;
  double flattening_ = 1;  // The share of the gradient that the last step left, up to 1.
  int attempts_ = 0;       // To finish by Newton steps.
  Stagnation stagnation_;
  int unmoved_ = 0;
  int jumps_ = 0;
  int restarts_ = 0;
  double restart_value_ = infinity;
  Runaway outward_;
  Runaway steepening_;
  std::optional<Divergence> divergence_;
  Outcome outcome_;
};

}  // namespace talweg::descent
