// The step rules that do not search: a fixed multiple of a direction, and an `UpdateRule` on whole
// gradients or on minibatches. Each iterate is projected onto the bounds.
#include <numeric>

#include "core/interrupt.hpp"
#include "solve/methods/stepper.hpp"
#include "solve/methods/update_rule.hpp"
#include "solve/task/curvature.hpp"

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
// dropped and the step is cut.
class Updates : public Stepper {
 public:
  Updates(const Task& task, const Settings& settings, std::size_t size, double growth)
      : task_(task),
        rule_(settings.method, size, settings.momentum),
        adam_(settings.method == Method::adam),
        adapts_(!settings.step),
        step_(settings.step.value_or(0)),
        growth_(growth) {}

  bool advance(const Point& from, Point& to) final {
    if (adapts_ && !prepare(from)) return false;
    constexpr int most_cuts = 100;
    constexpr double first_cut = 0.7;  // Gentle, since the velocity may have been at fault.
    for (int cuts = 0; cuts < most_cuts; ++cuts) {
      update(from, to);
      evaluate_anyway(task_, to);
      if (!adapts_) return true;
      if (to.value <= from.value + rounding_in(from.value)) {
        if (to.value < from.value) step_ *= growth_;
        return to.x != from.x;
      }
      rule_.reset();
      step_ *= cuts == 0 ? first_cut : epoch_rate_cut;
    }
    return false;
  }

  void restart() final {
    rule_.reset();
    if (adapts_) step_ = 0;
  }
  [[nodiscard]] bool descends() const final { return adapts_; }

 protected:
  // Comes before each iteration whose step adapts, and chooses `step_` if it is 0. Returns false if
  // there is no direction to take.
  virtual bool prepare(const Point& at) = 0;
  // Sets `to.x`.
  virtual void update(const Point& from, Point& to) = 0;

  const Task& task_;
  UpdateRule rule_;
  bool adam_;
  bool adapts_;
  double step_;
  // Adam's step is a distance, and its epsilon presumes a gradient near 1. So where the step
  // adapts, Adam's gradient is divided by this, and its step multiplied.
  double unit_ = 1;

 private:
  double growth_;
};

class WholeGradients final : public Updates {
 public:
  static constexpr double growth = 1.02;
  using Updates::Updates;

 private:
  bool prepare(const Point& at) override {
    if (task_.gradient_norm(at) == 0) return false;
    rule_.restart_if_uphill(at.gradient);
    if (step_ > 0) return true;
    Vector slope = at.gradient;
    task_.box.drop_held(at.x, at.gradient, slope);
    step_ = first_step(at.x, slope) / 4;
    if (adam_) unit_ = largest(slope);
    return true;
  }

  void update(const Point& from, Point& to) override {
    if (rule_.looks_ahead()) {
      copy(rule_.look_ahead(from.x), to.x);
      evaluate_anyway(task_, to);
    } else {
      copy(from.gradient, to.gradient);
    }
    task_.box.drop_held(from.x, to.gradient, to.gradient);
    if (unit_ != 1) multiply(to.gradient, 1 / unit_);
    copy(from.x, to.x);
    rule_.apply(to.x, to.gradient, step_ * unit_);
  }
};

// One iteration is a pass over the rows in shuffled order. With a given step the updates are the
// textbook's. With none, each variable is scaled by its curvature, and each minibatch's gradient is
// corrected by its value at the start of the epoch (SVRG: Johnson and Zhang, 2013), so that the
// noise dies away and the true minimum is reached.
class Epochs final : public Updates {
 public:
  Epochs(const Task& task, const Settings& settings, std::size_t size)
      : Updates(task, settings, size, epoch_rate_growth),
        batches_(*settings.minibatches),
        batch_size_(settings.batch_size),
        random_(settings.seed),
        order_(batches_.rows()),
        scale_(size, 1),
        move_(size),
        slope_(size),
        anchor_(size) {
    std::iota(order_.begin(), order_.end(), 0);
  }

 private:
  [[nodiscard]] Vector curvatures(const Point& at) const {
    Vector found = magnitudes(at.x);
    if (found.size() > dense_variables) return Curvature(task_, at, found).diagonal();
    Matrix hessian(found.size(), found.size());
    task_.objective.hessian(at.x, hessian);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const double own = hessian(i, i);
      found[i] = own > 0 ? own : std::abs(at.gradient[i]) / found[i] - own;
    }
    return found;
  }

  bool prepare(const Point& at) override {
    constexpr double memory = 0.7;
    const Vector diagonal = curvatures(at);
    for (std::size_t i = 0; i < scale_.size(); ++i) {
      const double fresh = std::isfinite(diagonal[i]) ? std::sqrt(diagonal[i]) : 0;
      scale_[i] = magnitude(step_ == 0 ? fresh : std::max(fresh, memory * scale_[i]));
      slope_[i] = at.gradient[i] / scale_[i];
    }
    task_.box.drop_held(at.x, at.gradient, slope_);
    if (adam_) unit_ = magnitude(largest(slope_));
    if (step_ == 0) step_ = 0.1 / static_cast<double>(scale_.size());
    return true;
  }

  void update(const Point& from, Point& to) override {
    for (std::size_t k = order_.size(); k > 1; --k)
      std::swap(order_[k - 1], order_[random_.below(k)]);
    copy(from.x, to.x);
    for (std::size_t first = 0; first < order_.size() && !interrupted(); first += batch_size_) {
      batches_.select(
          std::span(order_).subspan(first, std::min(batch_size_, order_.size() - first)));
      // The rule sees only a move from the present point, in scaled variables.
      std::ranges::fill(move_, 0);
      displace(to.x, rule_.look_ahead(move_), anchor_);
      batches_.gradient(anchor_, slope_);
      if (adapts_) {
        batches_.gradient(from.x, anchor_);
        for (std::size_t i = 0; i < slope_.size(); ++i)
          slope_[i] = (slope_[i] - anchor_[i] + from.gradient[i]) / (scale_[i] * unit_);
      }
      rule_.apply(move_, slope_, step_ * unit_);
      displace(to.x, move_, to.x);
    }
  }

  void displace(In x, In move, Out out) const {
    for (std::size_t i = 0; i < x.size(); ++i) out[i] = x[i] + move[i] / scale_[i];
    task_.box.clamp(out);
  }

  Minibatches& batches_;
  std::size_t batch_size_;
  Random random_;
  Indices order_;
  Vector scale_;
  Vector move_;
  Vector slope_;
  Vector anchor_;
};

}  // namespace

std::unique_ptr<Stepper> make_updates(const Task& task, const Settings& settings,
                                      std::size_t size) {
  if (settings.minibatches != nullptr) return std::make_unique<Epochs>(task, settings, size);
  const MethodTraits& traits = traits_of(settings.method);
  if (traits.rule == Rule::update)
    return std::make_unique<WholeGradients>(task, settings, size, WholeGradients::growth);
  return std::make_unique<FixedStep>(task, traits.direction(task, size), settings.step.value_or(1));
}

}  // namespace talweg::descent
