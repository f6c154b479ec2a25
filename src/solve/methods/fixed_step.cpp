// The step rules that do not search: a fixed multiple of a direction, and the update rules of
// gradient descent, momentum, Nesterov and Adam. Each iterate is projected onto the bounds.
#include "solve/methods/stepper.hpp"
#include "solve/methods/update_rule.hpp"

namespace talweg::descent {
namespace {

// A point that cannot be used is still the next iterate; its NaN tells the driver so.
void evaluate_anyway(const Task& task, Point& point) {
  task.box.clamp(point.x);
  if (!task.evaluate(point) && std::isfinite(point.value)) point.value = unknown;
}

class FixedStep final : public Stepper {
 public:
  FixedStep(const Task& task, std::unique_ptr<Direction> method, double step)
      : task_(task), method_(std::move(method)), step_(step) {}

  bool advance(const Point& from, Point& to) override {
    method_->propose(from, to.x);
    move_along(from.x, step_, to.x, to.x);
    evaluate_anyway(task_, to);
    method_->learn(from, to);
    return true;
  }
  void restart() override { method_->forget(); }
  [[nodiscard]] bool descends() const override { return false; }

 private:
  const Task& task_;
  std::unique_ptr<Direction> method_;
  double step_;
};

// With no step given, the step grows while the objective falls. When it rises, the velocity is
// dropped (O'Donoghue and Candes, 2015) and the step is cut.
class RuleStepper final : public Stepper {
 public:
  RuleStepper(const Task& task, const Settings& settings, std::size_t size)
      : task_(task),
        rule_(settings.method, size, settings.momentum),
        adam_(settings.method == Method::adam),
        adapts_(!settings.step),
        step_(settings.step.value_or(0)) {}

  bool advance(const Point& from, Point& to) override {
    if (!adapts_) {
      apply(from, to);
      return true;
    }
    if (task_.gradient_norm(from) == 0) return false;
    if (step_ == 0) choose_step(from);
    constexpr int most_cuts = 100;
    for (int cuts = 0; cuts < most_cuts; ++cuts) {
      apply(from, to);
      if (to.value <= from.value + rounding_in(from.value)) {
        if (to.value < from.value) step_ *= 1.02;
        return to.x != from.x;
      }
      rule_.reset();
      step_ *= cuts == 0 ? 0.7 : 0.5;
    }
    return false;
  }

  void restart() override {
    rule_.reset();
    if (adapts_) step_ = 0;
  }
  [[nodiscard]] bool descends() const override { return adapts_; }

 private:
  void choose_step(const Point& at) {
    Vector slope = at.gradient;
    task_.box.drop_held(at.x, at.gradient, slope);
    step_ = first_step(at.x, slope) / 4;
    if (!adam_) return;
    // Adam's step is a distance, and its epsilon presumes a gradient near 1.
    gradient_unit_ = largest(slope);
    step_ *= gradient_unit_;
  }

  void apply(const Point& from, Point& to) {
    if (rule_.looks_ahead()) {
      copy(rule_.look_ahead(from.x), to.x);
      evaluate_anyway(task_, to);
    } else {
      copy(from.gradient, to.gradient);
    }
    task_.box.drop_held(from.x, to.gradient, to.gradient);
    if (gradient_unit_ != 1) multiply(to.gradient, 1 / gradient_unit_);
    copy(from.x, to.x);
    rule_.apply(to.x, to.gradient, step_);
    evaluate_anyway(task_, to);
  }

  const Task& task_;
  UpdateRule rule_;
  bool adam_;
  bool adapts_;
  double step_;
  double gradient_unit_ = 1;
};

}  // namespace

std::unique_ptr<Stepper> make_fixed_step(const Task& task, std::unique_ptr<Direction> direction,
                                         double step) {
  return std::make_unique<FixedStep>(task, std::move(direction), step);
}

std::unique_ptr<Stepper> make_rule_stepper(const Task& task, const Settings& settings,
                                           std::size_t size) {
  return std::make_unique<RuleStepper>(task, settings, size);
}

}  // namespace talweg::descent
