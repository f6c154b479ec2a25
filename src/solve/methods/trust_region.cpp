// The trust-region step rule, and Newton's method under it with a dense Hessian.
#include "solve/methods/trust_region.hpp"

#include "solve/methods/trust_step.hpp"

namespace talweg::descent {

bool TrustRegion::advance(const Point& from, Point& to) {
  const double natural = model(from);
  const bool untried = radius_ == 0;
  if (untried) radius_ = natural;
  if (std::isnan(first_value_)) first_value_ = from.value;
  bool rejected = false;
  constexpr int most_trials = 200;
  for (int trial = 0; trial < most_trials && radius_ > 0 && radius_ < infinity; ++trial) {
    const auto [decrease, length] = propose(from, radius_, to.x);
    const bool moved = decrease > 0 && to.x != from.x;
    const bool faint = !moved || decrease <= rounding_in(from.value);
    if (faint && !rejected && length > 0.9 * radius_) {
      radius_ *= 16;
      continue;
    }
    if (!moved) return false;
    const bool usable = task_.evaluate(to);
    if (to.value == -infinity) return true;
    const double ratio = usable ? (from.value - to.value) / decrease : -infinity;
    if (!faint && ratio > (untried ? 0.25 : 1e-3)) {
      if (ratio < 0.25) radius_ = length / 2;
      if (ratio > 0.75) radius_ = std::max(radius_, length * (std::abs(ratio - 1) < 0.05 ? 4 : 2));
      return true;
    }
    if (usable && levels_off(from, to, decrease)) return true;
    if (faint) return false;
    if (usable && !rejected && recover(to, length, from.value - 0.75 * decrease)) return true;
    rejected = true;
    // The minimum of the parabola with the foretold slope and the value that was found.
    radius_ = std::min(radius_, length) * std::clamp(1 / (2 - ratio), 0.1, 0.5);
  }
  return false;
}

// Near the minimum the objective changes by less than its rounding error, and the gradient decides.
bool TrustRegion::levels_off(const Point& from, const Point& to, double decrease) const {
  const double change = std::max(decrease, to.value - from.value);
  const double before = scaled_slope(from);
  if (change <= 4 * rounding_in(from.value)) return scaled_slope(to) < 0.9 * before;
  return change <= rounding_in(first_value_ - from.value) && scaled_slope(to) < 1e-4 * before;
}

double TrustRegion::scaled_slope(const Point& point) const {
  double sum = 0;
  for (std::size_t i = 0; i < scale_.size(); ++i) {
    const double slope = point.gradient[i] / scale_[i];
    if (!task_.box.blocks(i, point.x[i], -slope)) sum += slope * slope;
  }
  return std::sqrt(sum);
}

void TrustRegion::restart() {
  radius_ = 0;
  scale_.clear();
}

namespace {

class DenseNewton final : public TrustRegion {
 public:
  DenseNewton(const Task& task, const Settings& settings)
      : TrustRegion(task),
        gauss_newton_(settings.method == Method::lm),
        corrects_(gauss_newton_ && !settings.named) {}

 private:
  double model(const Point& at) override {
    const std::size_t size = at.x.size();
    hessian_.reset(size, size);
    if (gauss_newton_) {
      task_.objective.gauss_newton(at.x, hessian_);
    } else {
      task_.objective.hessian(at.x, hessian_);
    }
    if (!all_finite(hessian_.values)) zero_if_not_finite(hessian_.values);
    step_.resize(size);
    curved_.resize(size);
    free_.clear();
    for (std::size_t i = 0; i < size; ++i) {
      if (!task_.box.blocks(i, at.x[i], -at.gradient[i])) free_.push_back(i);
    }
    update_scale(at);
    subproblem_.pose(hessian_, at.gradient, scale_, free_);
    const double newton = subproblem_.newton_length();
    return std::isfinite(newton) ? newton : norm(subproblem_.gradient());
  }

  // Scales by the root of the curvature, with a fading memory (Dennis, Gay and Welsch, 1981). A
  // variable with little curvature is scaled by its slope and size instead.
  void update_scale(const Point& at) {
    if (scale_.empty()) memory_.assign(at.x.size(), 0);
    reach_.resize(at.x.size());
    double energy = 0;
    for (const std::size_t i : free_) {
      reach_[i] = std::max(reach_[i], std::abs(at.x[i]));
      const double tilt = reach_[i] > 0 ? std::abs(at.gradient[i]) / reach_[i] : 0;
      const double stiffness = std::min(std::max(std::abs(hessian_(i, i)), tilt), 1e300);
      memory_[i] = std::max(0.6 * memory_[i], std::sqrt(stiffness));
      if (memory_[i] > 0) energy = std::max(energy, std::abs(at.gradient[i]) / memory_[i]);
    }
    if (energy == 0) energy = std::sqrt(magnitude(at.value));
    scale_ = memory_;
    for (std::size_t i = 0; i < scale_.size(); ++i) {
      if (scale_[i] > 0) continue;
      scale_[i] = std::abs(at.gradient[i]) / energy;
      for (const std::size_t j : free_) {
        if (memory_[j] > 0) scale_[i] = std::max(scale_[i], std::abs(hessian_(i, j)) / memory_[j]);
      }
      if (scale_[i] == 0) scale_[i] = energy / magnitude(at.x[i]);
    }
  }

  Proposal propose(const Point& at, double radius, Out x) override {
    copy(at.x, x);
    if (free_.empty()) return {};
    place(at, free_, subproblem_.solve(radius), x);
    if (!inside(x)) return bend(at, radius, x);
    return assess(at, x);
  }

  // A straight step climbs the side of a curved valley, and a second one comes down again (the
  // watchdog of Chamberlain and others, 1982). The pair counts only if it does what the first one
  // promised.
  bool recover(Point& to, double radius, double target) override {
    if (!corrects_ || pause_-- > 0) return false;
    Matrix hessian(to.x.size(), to.x.size());
    task_.objective.gauss_newton(to.x, hessian);
    TrustStep second;
    second.pose(hessian, to.gradient, scale_, free_);
    place(to, free_, second.solve(radius), to.x);
    const bool recovered = inside(to.x) && task_.evaluate(to) && to.value <= target;
    pause_ = recovered ? 0 : 3;
    return recovered;
  }

  void place(const Point& at, const Indices& free, In scaled_step, Out x) const {
    for (std::size_t k = 0; k < free.size(); ++k) {
      x[free[k]] = at.x[free[k]] + scaled_step[k] / scale_[free[k]];
    }
  }

  [[nodiscard]] bool inside(In x) const {
    return task_.box.open() || std::ranges::all_of(free_, [&](std::size_t i) {
             return excess(x[i], task_.box[i]) == 0;
           });
  }

  Proposal assess(const Point& at, In x) {
    subtract(x, at.x, step_);
    hessian_.times(step_, curved_);
    const double decrease = -dot(at.gradient, step_) - dot(step_, curved_) / 2;
    for (std::size_t i = 0; i < x.size(); ++i) curved_[i] = step_[i] * scale_[i];
    return {decrease, norm(curved_)};
  }

  // The step crosses a bound. Follows it to the first one, holds that variable there and solves
  // again for the rest; a step down the gradient stands in if that does better.
  Proposal bend(const Point& at, double radius, Out x) {
    Vector best = cauchy_point(at, radius);
    Proposal proposal = assess(at, best);
    const auto consider = [&](Vector candidate) {
      task_.box.clamp(candidate);
      const Proposal other = assess(at, candidate);
      if (other.decrease < proposal.decrease) return;
      proposal = other;
      best = std::move(candidate);
    };
    Indices free = free_;
    Vector reached = at.x;
    Vector slope(x.size());
    TrustStep rest;
    while (true) {
      consider(Vector(x.begin(), x.end()));
      if (!stop_at_first_bound(reached, x, free)) break;
      consider(reached);
      copy(reached, x);
      for (const std::size_t i : free) x[i] = at.x[i];
      const double used = assess(at, x).length / radius;
      if (free.empty() || used >= 0.99) break;
      hessian_.times(step_, slope);
      move_along(slope, 1, at.gradient, slope);
      rest.pose(hessian_, slope, scale_, free);
      place(at, free, rest.solve(radius * std::sqrt(1 - used * used)), x);
    }
    copy(best, x);
    return proposal;
  }

  // Moves `reached` towards `target` until it meets a bound, and removes the variables that do.
  bool stop_at_first_bound(Vector& reached, In target, Indices& free) const {
    const auto share_of = [&](std::size_t i) {
      const double over = excess(target[i], task_.box[i]);
      return over == 0 ? infinity : 1 - over / (target[i] - reached[i]);
    };
    double share = infinity;
    for (const std::size_t i : free) share = std::min(share, share_of(i));
    if (share == infinity) return false;
    std::erase_if(free, [&](std::size_t i) {
      const bool stops = share_of(i) <= share;
      reached[i] = stops ? target[i] : reached[i] + share * (target[i] - reached[i]);
      return stops;
    });
    task_.box.clamp(reached);
    return true;
  }

  Vector cauchy_point(const Point& at, double radius) {
    Vector x = at.x;
    double factor = radius / magnitude(norm(subproblem_.gradient()));
    for (int cuts = 0; cuts < 60; ++cuts, factor /= 3) {
      for (const std::size_t i : free_) {
        x[i] = at.x[i] - factor * at.gradient[i] / scale_[i] / scale_[i];
      }
      task_.box.clamp(x);
      const double decrease = assess(at, x).decrease;
      if (decrease >= -0.1 * dot(at.gradient, step_)) break;
    }
    return x;
  }

  bool gauss_newton_;
  bool corrects_;
  int pause_ = 0;
  Matrix hessian_;
  Indices free_;
  TrustStep subproblem_;
  Vector memory_;
  Vector reach_;
  Vector step_;
  Vector curved_;
};

}  // namespace

std::unique_ptr<Stepper> make_trust_region(const Task& task, const Settings& settings) {
  return std::make_unique<DenseNewton>(task, settings);
}

}  // namespace talweg::descent
