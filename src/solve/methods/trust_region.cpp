// Trust-region methods (Nocedal and Wright, chapters 4 and 7): the rule that moves the radius, and
// the two models under it, on a dense Hessian and on products with one.
#include "solve/methods/stepper.hpp"
#include "solve/methods/trust_step.hpp"
#include "solve/task/curvature.hpp"

namespace talweg::descent {
namespace {

// A decrease within this share of the prediction shows that the model is very good.
constexpr double close_prediction = 0.05;

class TrustRegion : public Stepper {
 public:
  TrustRegion(const Task& task, std::size_t size)
      : task_(task), scale_(size), reach_(size), step_(size), image_(size) {}

  bool advance(const Point& from, Point& to) final {
    // Ratios of the actual to the predicted decrease.
    constexpr double acceptable = 1e-3;
    constexpr double poor = 0.25;
    constexpr double good = 0.75;
    constexpr int most_trials = 200;
    constexpr int most_restraints = 8;
    for (std::size_t i = 0; i < reach_.size(); ++i)
      reach_[i] = std::max(reach_[i], std::abs(from.x[i]));
    const bool untried = radius_ == 0;
    const double natural = build_model(from, untried);
    if (untried) radius_ = natural;
    if (std::isnan(first_value_)) first_value_ = from.value;
    bool rejected = false;
    int restraints = 0;
    for (int trial = 0; trial < most_trials && radius_ > 0 && radius_ < infinity; ++trial) {
      const auto [decrease, length] = propose(from, radius_, to.x);
      const bool moved = decrease > 0 && to.x != from.x;
      const bool within_rounding = !moved || decrease <= rounding_in(from.value);
      if (within_rounding && !rejected && length > 0.9 * radius_) {
        radius_ *= 16;
        continue;
      }
      if (!moved) return false;
      const bool usable = task_.evaluate(to);
      if (to.value == -infinity) return true;
      if (usable && !within_rounding && to.value < from.value && restraints++ < most_restraints &&
          restrains(from, to, decrease)) {
        // The radius was earned higher up the wall, so it follows the slope down.
        radius_ = std::clamp(4 * scaled_slope(from), radius_ / 4, radius_);
        continue;
      }
      const double ratio = usable ? (from.value - to.value) / decrease : -infinity;
      if (!within_rounding && ratio > (untried ? poor : acceptable)) {
        if (ratio < poor) radius_ = length / 2;
        if (ratio > good)
          radius_ = std::max(radius_, length * (std::abs(ratio - 1) < close_prediction ? 4 : 2));
        return true;
      }
      if (usable && reduces_gradient(from, to, decrease)) return true;
      if (within_rounding) {
        // Along a curved valley of equal minima, a long step undoes what a short one would gain.
        const double shorter = 100 * scaled_slope(from);
        if (!(length > 10 * shorter)) return false;
        rejected = true;
        radius_ = shorter;
        continue;
      }
      if (usable && !rejected && corrects(to, length, from.value - good * decrease)) return true;
      rejected = true;
      // The minimum of the parabola with the predicted slope and the value that was found.
      radius_ = std::min(radius_, length) * std::clamp(1 / (2 - ratio), 0.1, 0.5);
    }
    return false;
  }

  void restart() final { radius_ = 0; }

 protected:
  struct Proposal {
    double decrease = 0;  // As the model predicts it.
    double length = 0;    // Scaled.
  };

  // Sets `scale_` too, `afresh` if the run has just begun. Returns the radius to begin with.
  virtual double build_model(const Point& at, bool afresh) = 0;
  // Fills x with a point inside the radius and the bounds.
  virtual Proposal propose(const Point& at, double radius, Out x) = 0;
  // Raises the scale of each variable that the step took far outside the model, if there are any.
  virtual bool restrains(const Point& /*from*/, const Point& /*to*/, double /*decrease*/) {
    return false;
  }
  // Moves on from a rejected point, and returns whether that has brought the value to `target`.
  virtual bool corrects(Point& /*to*/, double /*radius*/, double /*target*/) { return false; }

  // The norm of the gradient in scaled variables, less the parts held by a bound.
  [[nodiscard]] double scaled_slope(const Point& point) const {
    double sum = 0;
    for (std::size_t i = 0; i < scale_.size(); ++i) {
      const double slope = point.gradient[i] / scale_[i];
      if (!task_.box.blocks(i, point.x[i], -slope)) sum += slope * slope;
    }
    return std::sqrt(sum);
  }

  const Task& task_;
  Vector scale_;  // A step is measured as |scale * step|, in units of the root of the objective.
  Vector reach_;  // The largest size that each variable has had.
  Vector step_;
  Vector image_;  // The Hessian times `step_`.

 private:
  // Near the minimum the objective changes by less than its rounding error, and the gradient
  // decides. Where the error may come from terms that cancel, the gradient must fall far.
  [[nodiscard]] bool reduces_gradient(const Point& from, const Point& to, double decrease) const {
    const double change = std::max(decrease, to.value - from.value);
    const double before = scaled_slope(from);
    if (change <= 4 * rounding_in(from.value)) return scaled_slope(to) < 0.9 * before;
    return change <= rounding_in(first_value_ - from.value) && scaled_slope(to) < 1e-4 * before;
  }

  double radius_ = 0;
  double first_value_ = unknown;
};

// Newton's method; or, on the Gauss-Newton model, Levenberg-Marquardt in Moré's form.
class DenseNewton final : public TrustRegion {
 public:
  DenseNewton(const Task& task, const Settings& settings, std::size_t size)
      : TrustRegion(task, size),
        gauss_newton_(settings.method == Method::lm),
        may_correct_(gauss_newton_ && !settings.named) {}

 private:
  double build_model(const Point& at, bool afresh) override {
    const std::size_t size = at.x.size();
    hessian_.reset(size, size);
    if (gauss_newton_) {
      task_.objective.gauss_newton(at.x, hessian_);
    } else {
      task_.objective.hessian(at.x, hessian_);
    }
    if (!all_finite(hessian_.values)) zero_if_not_finite(hessian_.values);
    task_.box.find_free(at.x, at.gradient, free_);
    if (afresh) memory_.assign(size, 0);
    update_scale(at);
    subproblem_.pose(hessian_, at.gradient, scale_, free_);
    const double newton = subproblem_.newton_length();
    return std::isfinite(newton) ? newton : scaled_slope(at);
  }

  // Scales by the root of the curvature, with a fading memory (Dennis, Gay and Welsch, 1981). A
  // variable with little curvature is scaled by its slope and size instead.
  void update_scale(const Point& at) {
    constexpr double fading = 0.6;
    double steepest = 0;
    for (const std::size_t i : free_) {
      const double secant = reach_[i] > 0 ? std::abs(at.gradient[i]) / reach_[i] : 0;
      const double curvature = std::min(std::max(std::abs(hessian_(i, i)), secant), 1 / tiny);
      memory_[i] = std::max(fading * memory_[i], std::sqrt(curvature));
      if (memory_[i] > 0) steepest = std::max(steepest, std::abs(at.gradient[i]) / memory_[i]);
    }
    if (steepest == 0) steepest = std::sqrt(magnitude(at.value));
    for (std::size_t i = 0; i < scale_.size(); ++i)
      scale_[i] = memory_[i] > 0 ? memory_[i] : steepest / magnitude(at.x[i]);
  }

  Proposal propose(const Point& at, double radius, Out x) override {
    copy(at.x, x);
    if (free_.empty()) return {};
    place(at, free_, subproblem_.solve(radius), x);
    return task_.box.contains(x) ? assess(at, x) : follow_bounds(at, radius, x);
  }

  // The ratio of decreases sees only the largest terms. While those come down a steep wall, the
  // radius is vast, and negative curvature can spend it on throwing other variables out onto a flat
  // tail. Their slopes show it: the model has them far steeper than they are at either end.
  bool restrains(const Point& from, const Point& to, double decrease) override {
    constexpr double tolerated = 4;
    constexpr double most_growth = 100;
    const double rounding = 1e6 * epsilon * epsilon * decrease;
    if (!task_.box.open()) assess(from, to.x);
    const bool well_predicted =
        std::abs(from.value - to.value - decrease) < close_prediction * decrease;
    Point midpoint;
    bool any = false;
    for (const std::size_t i : free_) {
      const double predicted = from.gradient[i] + image_[i];
      const double found = std::max(std::abs(from.gradient[i]), std::abs(to.gradient[i]));
      const bool downhill = predicted * (to.x[i] - from.x[i]) < -rounding;
      const bool thrown = downhill && std::abs(predicted) > tolerated * found;
      if (!thrown && (well_predicted || !lost_slope_early(from, to, i, midpoint))) continue;
      scale_[i] *= thrown ? std::min(std::abs(predicted) / found / 2, most_growth) : most_growth;
      memory_[i] = scale_[i];
      any = true;
    }
    if (any) subproblem_.pose(hessian_, from.gradient, scale_, free_);
    return any;
  }

  // From near an inflection Newton's step leaps onto a tail, where the slope vanishes just as the
  // model predicts. But half way there, half of the slope should have been left.
  bool lost_slope_early(const Point& from, const Point& to, std::size_t i, Point& midpoint) const {
    constexpr double vanished = 1e-3;
    if (!(std::abs(to.gradient[i]) < vanished * std::abs(from.gradient[i])) ||
        std::abs(to.x[i] - from.x[i]) <= reach_[i])
      return false;
    if (midpoint.x.empty()) {
      midpoint.x = from.x;
      move_along(midpoint.x, 1, to.x, midpoint.x);
      multiply(midpoint.x, 0.5);
      task_.evaluate(midpoint);
    }
    return midpoint.gradient[i] / from.gradient[i] < 0.1;
  }

  // A straight step climbs the side of a curved valley, and a second one comes down again (the
  // watchdog of Chamberlain and others, 1982). Each costs a model, so a failure brings a pause.
  bool corrects(Point& to, double radius, double target) override {
    constexpr int pause_after_failure = 3;
    if (!may_correct_ || pause_-- > 0) return false;
    Matrix hessian(to.x.size(), to.x.size());
    task_.objective.gauss_newton(to.x, hessian);
    pause_ = pause_after_failure;
    if (!all_finite(hessian.values)) return false;
    TrustStep second;
    second.pose(hessian, to.gradient, scale_, free_);
    place(to, free_, second.solve(radius), to.x);
    if (!(task_.box.contains(to.x) && task_.evaluate(to) && to.value <= target)) return false;
    pause_ = 0;
    return true;
  }

  void place(const Point& at, const Indices& free, In scaled_step, Out x) const {
    for (std::size_t k = 0; k < free.size(); ++k)
      x[free[k]] = at.x[free[k]] + scaled_step[k] / scale_[free[k]];
  }

  Proposal assess(const Point& at, In x) {
    subtract(x, at.x, step_);
    hessian_.times(step_, image_);
    const double decrease = -dot(at.gradient, step_) - dot(step_, image_) / 2;
    for (std::size_t i = 0; i < x.size(); ++i) step_[i] *= scale_[i];
    return {decrease, norm(step_)};
  }

  // The step to x crosses a bound. Follows it to the first one, holds that variable there and
  // solves again for the rest. The best of these points and their projections is proposed.
  Proposal follow_bounds(const Point& at, double radius, Out x) {
    Vector best = at.x;
    Proposal proposal;
    const auto consider = [&](Vector candidate) {
      task_.box.clamp(candidate);
      const Proposal other = assess(at, candidate);
      if (other.decrease < proposal.decrease) return;
      proposal = other;
      best = std::move(candidate);
    };
    Indices free = free_;
    Vector reached = at.x;
    TrustStep rest;
    while (true) {
      consider(Vector(x.begin(), x.end()));
      const Indices stopped = task_.box.advance_to_bound(reached, x);
      if (stopped.empty()) break;
      std::erase_if(free, [&](std::size_t i) { return std::ranges::binary_search(stopped, i); });
      consider(reached);
      copy(reached, x);
      for (const std::size_t i : free) x[i] = at.x[i];
      const double used = assess(at, x).length / radius;
      if (free.empty() || used >= 0.99) break;
      move_along(image_, 1, at.gradient, image_);
      rest.pose(hessian_, image_, scale_, free);
      place(at, free, rest.solve(radius * std::sqrt(1 - used * used)), x);
    }
    copy(best, x);
    return proposal;
  }

  bool gauss_newton_;
  bool may_correct_;  // A method that the user names takes its textbook steps.
  int pause_ = 0;
  Matrix hessian_;
  Indices free_;
  TrustStep subproblem_;
  Vector memory_;
};

// For many variables: each step comes from conjugate gradients on the Hessian's products.
class TruncatedNewton final : public TrustRegion {
 public:
  using TrustRegion::TrustRegion;

 private:
  double build_model(const Point& at, bool /*afresh*/) override {
    const Vector& diagonal = curvature_.emplace(task_, at, magnitudes(reach_)).diagonal();
    for (std::size_t i = 0; i < scale_.size(); ++i) scale_[i] = std::sqrt(diagonal[i]);
    const double slope = scaled_slope(at);
    steepest_ = std::max(steepest_, slope);
    forcing_ = std::min(0.1, std::sqrt(slope / steepest_));
    return 10 * slope;
  }

  Proposal propose(const Point& at, double radius, Out x) override {
    assert(curvature_);
    const std::size_t products = std::min(2 * x.size(), Curvature::most_products);
    const Curvature::Solution whole =
        curvature_->minimize(at.gradient, {forcing_, products, radius});
    move_along(at.x, 1, whole.step, x);
    if (task_.box.open()) return {whole.decrease, curvature_->length(whole.step)};

    // Projection can spoil the step; a short enough one is still downhill.
    Proposal proposal;
    for (int cuts = 0; cuts < 40; ++cuts) {
      move_along(at.x, std::pow(0.25, cuts), whole.step, x);
      task_.box.clamp(x);
      subtract(x, at.x, step_);
      curvature_->times(step_, image_);
      const double fall = -dot(at.gradient, step_);
      proposal = {fall - dot(step_, image_) / 2, curvature_->length(step_)};
      if (fall > 0 && proposal.decrease >= 0.1 * fall) break;
    }
    return proposal;
  }

  std::optional<Curvature> curvature_;
  double steepest_ = 0;
  double forcing_ = 0;  // The reduction of the residual at which conjugate gradients stop.
};

}  // namespace

std::unique_ptr<Stepper> make_trust_region(const Task& task, const Settings& settings,
                                           std::size_t size) {
  if (size > most_dense_variables) return std::make_unique<TruncatedNewton>(task, size);
  return std::make_unique<DenseNewton>(task, settings, size);
}

}  // namespace talweg::descent
