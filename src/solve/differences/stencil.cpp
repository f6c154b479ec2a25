// Derivatives from few values.
#include "solve/differences/stencil.hpp"

namespace talweg::descent {

Stencil::Stencil(Code code, const Box& box, Out typical, const double& precision)
    : code_(std::move(code)), box_(box), precision_(precision), typical_(typical) {}

double Stencil::length(std::size_t i) const { return std::max(std::abs(x_[i]), typical_[i]); }

Stencil::Sample Stencil::sample(std::size_t i, double offset, double value) {
  const double from = x_[i];
  const double moved = from + offset;
  if (excess(moved, box_[i]) != 0) return {};
  x_[i] = moved;
  const double change = code_(x_) - value;
  x_[i] = from;
  return {moved - from, std::isfinite(change) ? change : unknown};
}

// A step of about `share` of the variable's length, to the side that has room. One whose effect is
// under `clear` times the rounding error is lengthened: a tiny start may only have meant zero.
Stencil::Sample Stencil::reach(std::size_t i, double share, double clear, double value) {
  const double widest = (box_[i].upper - box_[i].lower) / 8;
  const double wanted = clear * precision_ * std::abs(value);
  const double enough = std::min(share * std::max(std::abs(x_[i]), 1.0), widest);
  Sample found;
  for (double step = std::min(share * length(i), widest);;) {
    const double side = x_[i] + 3 * step > box_[i].upper ? -1 : 1;
    Sample next = sample(i, side * step, value);
    if (std::isnan(next.change)) next = sample(i, -side * step, value);
    if (std::isnan(next.change)) return found;
    found = next;
    if (std::abs(found.change) > wanted || step >= enough) return found;
    const double growth = std::clamp(2 * std::sqrt(wanted / std::abs(found.change)), 4.0, 32.0);
    step = std::min(step * (std::isnan(growth) ? 32 : growth), widest);
  }
}

void Stencil::forward(In x, double value, Out gradient) {
  x_.assign(x.begin(), x.end());
  for (std::size_t i = 0; i < x.size(); ++i) {
    gradient[i] = 0;
    if (box_.fixes(i)) continue;
    const double share = std::sqrt(precision_);
    Sample found = reach(i, share, 30, value);
    // Zero says nothing of a variable's units, but a steep response shows that they are small.
    const double implied = std::abs(value / found.change * found.offset);
    if (x[i] == 0 && implied > 0 && implied < 1e-3 * typical_[i]) {
      typical_[i] = implied / 16;
      found = reach(i, share, 30, value);
    }
    gradient[i] = found.change / found.offset;
    const double used = std::abs(found.offset) / share;
    if (used > 2 * length(i)) typical_[i] = std::min(used, 1.0);
  }
}

void Stencil::surround(In x, double value) {
  x_.assign(x.begin(), x.end());
  centre_ = x_;
  value_ = value;
  hessian_ = {};
  arms_.assign(x.size(), {});
  const double share = 2 * std::cbrt(precision_);
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (box_.fixes(i)) continue;
    const Sample near = reach(i, share, 0.3 / share, value);
    Sample far = sample(i, -near.offset, value);
    if (std::isnan(far.change)) far = sample(i, 2 * near.offset, value);
    // The parabola through the three points.
    const double chord = near.change / near.offset;
    const double curvature = 2 * (far.change / far.offset - chord) / (far.offset - near.offset);
    arms_[i] = {near, chord - curvature * near.offset / 2, curvature,
                std::abs(near.offset) / share};
  }
}

bool Stencil::covers(In x) const {
  for (std::size_t i = 0; i < centre_.size(); ++i) {
    if (!(std::abs(x[i] - centre_[i]) <= 3e-3 * arms_[i].length)) return false;
  }
  return !centre_.empty();
}

void Stencil::gradient(In x, double value, Out gradient) {
  const bool centred = centred_on(x);
  x_.assign(x.begin(), x.end());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Arm& arm = arms_[i];
    gradient[i] = arm.slope;
    if (centred || box_.fixes(i)) continue;
    // The step balances rounding error against that of a curvature that is a little out of date.
    const double balanced = std::sqrt(1e5 * precision_ * std::abs(value / arm.curvature));
    const double step = std::fmin(std::max(balanced, std::sqrt(precision_) * arm.length),
                                  std::abs(arm.near.offset));
    Sample found = sample(i, step, value);
    if (std::isnan(found.change)) found = sample(i, -step, value);
    gradient[i] = found.change / found.offset - arm.curvature * found.offset / 2;
  }
}

const Matrix& Stencil::hessian() {
  if (hessian_.rows > 0) return hessian_;
  Matrix found(centre_.size(), centre_.size());
  x_ = centre_;
  for (std::size_t i = 0; i < x_.size(); ++i) {
    const Sample& first = arms_[i].near;
    if (first.offset == 0) continue;
    found(i, i) = arms_[i].curvature;
    x_[i] = centre_[i] + first.offset;
    for (std::size_t j = 0; j < i; ++j) {
      const Sample& second = arms_[j].near;
      if (second.offset == 0) continue;
      const double both = sample(j, second.offset, value_).change;
      found(i, j) = found(j, i) =
          (both - first.change - second.change) / first.offset / second.offset;
    }
    x_[i] = centre_[i];
  }
  return hessian_ = std::move(found);
}

void Stencil::chords(In x, Out slopes) {
  const bool centred = centred_on(x);
  x_.assign(x.begin(), x.end());
  const double value = centred ? value_ : code_(x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Sample& near = arms_[i].near;
    const Sample found = centred || near.offset == 0 ? near : sample(i, near.offset, value);
    slopes[i] = near.offset == 0 ? 0 : found.change / found.offset;
  }
}

}  // namespace talweg::descent
