// Newton's method in a trust region for many variables: the Hessian is never formed, and each step
// comes from conjugate gradients on its products.
#include "solve/methods/trust_region.hpp"
#include "solve/task/curvature.hpp"

namespace talweg::descent {
namespace {

class TruncatedNewton final : public TrustRegion {
 public:
  using TrustRegion::TrustRegion;

 private:
  double model(const Point& at) override {
    const std::size_t size = at.x.size();
    reach_.resize(size);
    step_.resize(size);
    curved_.resize(size);
    scale_.resize(size);
    for (std::size_t i = 0; i < size; ++i) {
      reach_[i] = std::max(reach_[i], std::abs(at.x[i]));
      step_[i] = magnitude(reach_[i]);
    }
    curvature_.emplace(task_, at, step_);
    for (std::size_t i = 0; i < size; ++i) scale_[i] = std::sqrt(curvature_->diagonal()[i]);
    const double slope = scaled_slope(at);
    steepest_ = std::max(steepest_, slope);
    reduction_ = std::min(0.1, std::sqrt(slope / steepest_));
    return 10 * slope;
  }

  Proposal propose(const Point& at, double radius, Out x) override {
    constexpr std::size_t most_products = 5000;
    const std::size_t products = std::min(2 * x.size(), most_products);
    const double decrease =
        curvature_->minimize(at.gradient, {reduction_, products, radius}, step_).decrease;
    move_along(at.x, 1, step_, x);
    if (task_.box.open()) return {decrease, curvature_->length(step_)};

    // Projection can spoil the step; a short enough one is still downhill.
    const Vector whole = step_;
    Proposal proposal;
    for (int cuts = 0; cuts < 40; ++cuts) {
      move_along(at.x, std::pow(0.25, cuts), whole, x);
      task_.box.clamp(x);
      subtract(x, at.x, step_);
      curvature_->times(step_, curved_);
      const double fall = -dot(at.gradient, step_);
      proposal = {fall - dot(step_, curved_) / 2, curvature_->length(step_)};
      if (fall > 0 && proposal.decrease >= 0.1 * fall) break;
    }
    return proposal;
  }

  std::optional<Curvature> curvature_;
  Vector reach_;
  Vector step_;
  Vector curved_;
  double steepest_ = 0;
  double reduction_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> make_truncated_newton(const Task& task) {
  return std::make_unique<TruncatedNewton>(task);
}

}  // namespace talweg::descent
