// Dormand and Prince's explicit pair, from Boost.Odeint, with a test for stiffness.
#include <algorithm>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <cmath>

#include "ode/stepper.hpp"

namespace talweg::ode {
namespace {

class ExplicitStepper final : public Stepper {
 public:
  using Values = std::vector<double>;

  ExplicitStepper(const System& system, Tangents& slopes)
      : slopes_(slopes),
        size_(system.size()),
        slope_(system.components()),
        next_slope_(slope_.size()),
        errors_(slope_.size()) {}

  void restart(const Step& step) override {
    slopes_.run(step.origin + step.time, step.values.data(), slope_.data());
    held_back_ = 0;
    // A step that follows a mode to this tolerance has a |hλ| of about 4·tolerance^(1/5).
    constexpr double well_beyond = 20;
    constexpr double near_instability = 1.25;
    beyond_accuracy_ = std::min(well_beyond * std::pow(step.tolerance, 0.2), near_instability);
  }

  double attempt(Step& step) override {
    const auto system = [&](const Values& values, Values& slope, double time) {
      slopes_.run(step.origin + time, values.data(), slope.data());
      if (&slope == &next_slope_) return;
      stage_ = values.data();
      stage_slope_ = slope.data();
    };
    method_.do_step(system, step.values, slope_, step.time, step.next, next_slope_, step.length,
                    errors_);
    return step.measure(errors_);
  }

  void interpolate(const Step& step, double time, Values& out) const override {
    method_.calc_state(time, out, step.values, slope_, step.time, step.next, next_slope_,
                       step.time + step.length);
  }

  // The last two stages are at one time, so their difference shows the largest eigenvalue λ (Hairer
  // and Wanner, Solving Ordinary Differential Equations II, IV.2).
  void accept(const Step& step) override {
    double distance = 0;
    double change = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const double unit = 1 / step.sizes[i];
      distance = std::max(distance, std::abs(step.next[i] - stage_[i]) * unit);
      change = std::max(change, std::abs(next_slope_[i] - stage_slope_[i]) * unit);
    }
    const bool stiff = std::abs(step.length) * change > beyond_accuracy_ * distance;
    held_back_ = std::max(held_back_ + (stiff ? 1 : -1), 0);
    std::swap(slope_, next_slope_);
  }

  [[nodiscard]] double error_order() const override { return 5; }
  [[nodiscard]] bool is_held_back() const override {
    constexpr int enough_steps = 10;
    return held_back_ >= enough_steps;
  }

 private:
  Tangents& slopes_;
  std::size_t size_;
  boost::numeric::odeint::runge_kutta_dopri5<Values> method_;
  Values slope_;
  Values next_slope_;
  Values errors_;
  /// The last stage but one, in the method's own memory.
  const double* stage_ = nullptr;
  const double* stage_slope_ = nullptr;
  /// An accurate step can have so large a |hλ| only if that mode has died out.
  double beyond_accuracy_ = 0;
  int held_back_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> make_explicit_stepper(const System& system, Tangents& slopes) {
  return std::make_unique<ExplicitStepper>(system, slopes);
}

}  // namespace talweg::ode
