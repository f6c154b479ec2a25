// A method, as the driver sees it: something that turns one iterate into the next. Most are a
// direction paired with a step rule.
#pragma once

#include <memory>

#include "solve/methods/traits.hpp"
#include "solve/task/task.hpp"

namespace talweg::descent {

class Stepper {
 public:
  virtual ~Stepper() = default;

  /// Fills `to`, whose vectors already have their size. Returns false if no step helps.
  virtual bool advance(const Point& from, Point& to) = 0;
  /// Forgets what was learnt on the way, since the next iterate comes from elsewhere.
  virtual void restart() = 0;

  /// Whether each step lowers the objective, so that a lack of progress means the end.
  [[nodiscard]] virtual bool descends() const { return true; }
  /// The point whose distance from the iterate shows how settled the method is, if that is not the
  /// previous iterate.
  [[nodiscard]] virtual const Point* reference() const { return nullptr; }
  /// The norm of the gradient of the Lagrangian, for a method that keeps multipliers.
  [[nodiscard]] virtual std::optional<double> stationarity() const { return std::nullopt; }
  /// Conjugate directions, each as long as noise requires, for a method that keeps such.
  [[nodiscard]] virtual const Matrix* axes() const { return nullptr; }
};

class Direction {
 public:
  virtual ~Direction() = default;

  /// Fills `direction`, which is zero for variables held at a bound. Returns whether its length is
  /// an estimate of the right step.
  virtual bool propose(const Point& at, Out direction) = 0;
  /// Tells of the step that was taken.
  virtual void learn(const Point& /*from*/, const Point& /*to*/) {}
  /// Returns whether there was anything to forget.
  virtual bool forget() { return false; }
};

/// A number of doubles, rounded up so that vectors stored in a row each start on a cache line.
[[nodiscard]] inline std::size_t whole_cache_lines(std::size_t size) { return (size + 7) / 8 * 8; }

[[nodiscard]] std::unique_ptr<Direction> make_lbfgs(const Task& task, std::size_t size);

/// Steps to a point that meets the strong Wolfe conditions; `flatness` is their c2.
[[nodiscard]] std::unique_ptr<Stepper> make_line_search(const Task& task,
                                                        std::unique_ptr<Direction> direction,
                                                        double flatness);
/// Applies an UpdateRule, to minibatches if the settings have them; or takes a fixed step.
[[nodiscard]] std::unique_ptr<Stepper> make_updates(const Task& task, const Settings& settings,
                                                    std::size_t size);
[[nodiscard]] std::unique_ptr<Stepper> make_trust_region(const Task& task, const Settings& settings,
                                                         std::size_t size);
[[nodiscard]] std::unique_ptr<Stepper> make_simplex(const Task& task, const Settings& settings);
[[nodiscard]] std::unique_ptr<Stepper> make_quadratic_models(const Task& task,
                                                             const Settings& settings);
[[nodiscard]] std::unique_ptr<Stepper> make_sqp(const Task& task);
/// In solve/interior. The task must have its `kkt`.
[[nodiscard]] std::unique_ptr<Stepper> make_interior_point(const Task& task);

/// The stepper for `settings.method`; under constraints, SQP.
[[nodiscard]] std::unique_ptr<Stepper> make_stepper(const Task& task, const Settings& settings,
                                                    std::size_t size);

/// A multiple of `direction` that moves x by a fair share of its size.
[[nodiscard]] double first_step(In x, In direction);

}  // namespace talweg::descent
