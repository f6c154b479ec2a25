// Update rules on minibatches. One iteration is one epoch: a pass over the rows in shuffled order.
//
// With a given step the updates are the textbook's. With none, each variable is scaled by its
// curvature, the step adapts, and each minibatch's gradient is corrected by its value at the start
// of the epoch (Johnson and Zhang, 2013), so that the noise dies away and the true minimum is
// reached.
#include <numeric>

#include "core/interrupt.hpp"
#include "solve/methods/stepper.hpp"
#include "solve/methods/update_rule.hpp"
#include "solve/task/curvature.hpp"

namespace talweg::descent {
namespace {

class Epochs final : public Stepper {
 public:
  Epochs(const Task& task, const Settings& settings, std::size_t size)
      : task_(task),
        batches_(*settings.minibatches),
        batch_size_(settings.batch_size),
        rule_(settings.method, size, settings.momentum),
        adam_(settings.method == Method::adam),
        adapts_(!settings.step),
        step_(settings.step.value_or(0)),
        random_(settings.seed),
        order_(batches_.rows()),
        scale_(size, 1),
        scaled_(size),
        slope_(size),
        anchor_(size) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  bool advance(const Point& from, Point& to) override {
    if (adapts_) rescale(from);
    for (int cuts = 0; cuts < 40; ++cuts) {
      sweep(from, to.x);
      if (!task_.evaluate(to) && std::isfinite(to.value)) to.value = unknown;
      if (!adapts_) return true;
      if (to.value <= from.value + rounding_in(from.value)) {
        if (cuts == 0 && to.value < from.value) step_ *= 1.1;
        return to.x != from.x;
      }
      rule_.reset();
      step_ /= 2;
    }
    return false;
  }

  void restart() override {
    rule_.reset();
    if (adapts_) step_ = 0;
  }
  [[nodiscard]] bool descends() const override { return adapts_; }

 private:
  void rescale(const Point& at) {
    const std::size_t size = at.x.size();
    std::ranges::transform(at.x, slope_.begin(), magnitude);
    if (size <= dense_variables) {
      Matrix hessian(size, size);
      task_.objective.hessian(at.x, hessian);
      for (std::size_t i = 0; i < size; ++i) {
        const double tilt = std::abs(at.gradient[i]) / slope_[i];
        scaled_[i] = hessian(i, i) > 0 ? hessian(i, i) : std::abs(hessian(i, i)) + tilt;
      }
    } else {
      scaled_ = Curvature(task_, at, slope_).diagonal();
    }
    for (std::size_t i = 0; i < size; ++i) {
      const double fresh = std::isfinite(scaled_[i]) ? std::sqrt(scaled_[i]) : 0;
      scale_[i] = magnitude(step_ == 0 ? fresh : std::max(fresh, 0.7 * scale_[i]));
      slope_[i] = at.gradient[i] / scale_[i];
    }
    // Adam's step is a distance, so it is taken in units of the scaled gradient.
    task_.box.drop_held(at.x, at.gradient, slope_);
    unit_ = adam_ ? magnitude(largest(slope_)) : 1;
    if (step_ == 0) step_ = 0.1 / static_cast<double>(size);
  }

  void sweep(const Point& from, Out x) {
    for (std::size_t k = order_.size(); k > 1; --k) {
      std::swap(order_[k - 1], order_[random_.below(k)]);
    }
    copy(from.x, x);
    for (std::size_t first = 0; first < order_.size() && !interrupted(); first += batch_size_) {
      batches_.select(
          std::span(order_).subspan(first, std::min(batch_size_, order_.size() - first)));
      // The rule sees only a displacement from x, in scaled variables.
      std::ranges::fill(scaled_, 0);
      displace(x, rule_.look_ahead(scaled_), anchor_);
      batches_.gradient(anchor_, slope_);
      if (adapts_) {
        batches_.gradient(from.x, anchor_);
        for (std::size_t i = 0; i < x.size(); ++i) {
          slope_[i] = (slope_[i] - anchor_[i] + from.gradient[i]) / (scale_[i] * unit_);
        }
      }
      rule_.apply(scaled_, slope_, step_ * unit_);
      displace(x, scaled_, x);
    }
  }

  void displace(In x, In scaled, Out out) const {
    for (std::size_t i = 0; i < x.size(); ++i) out[i] = x[i] + scaled[i] / scale_[i];
    task_.box.clamp(out);
  }

  const Task& task_;
  Minibatches& batches_;
  std::size_t batch_size_;
  UpdateRule rule_;
  bool adam_;
  bool adapts_;
  double step_;
  double unit_ = 1;
  Random random_;
  Indices order_;
  Vector scale_;
  Vector scaled_;
  Vector slope_;
  Vector anchor_;
};

}  // namespace

std::unique_ptr<Stepper> make_epochs(const Task& task, const Settings& settings, std::size_t size) {
  return std::make_unique<Epochs>(task, settings, size);
}

}  // namespace talweg::descent
