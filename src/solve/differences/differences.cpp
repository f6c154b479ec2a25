// Derivatives by differences of second order: central where there is room, one-sided at a bound or
// at the edge of the function's domain.
#include "solve/differences/differences.hpp"

namespace talweg::descent {

struct Differences::Work {
  Vector x;
  In values;
  Vector near;
  Vector far;
  Vector derivative;
  /// The largest change in a value, relative to that value.
  double response = 0;
};

Differences::Differences(Box box, In start) : box_(std::move(box)), typical_(start.size()) {
  for (std::size_t i = 0; i < start.size(); ++i) {
    const double size = std::abs(start[i]) > 0 ? std::min(std::abs(start[i]), 1.0) : 1;
    typical_[i] = std::min(size, box_[i].upper - box_[i].lower) / 16;
  }
}

double Differences::length(In x, std::size_t i) const {
  return std::max(std::abs(x[i]), typical_[i]);
}

bool Differences::differentiate(const Code& code, std::size_t i, double step, Work& work) const {
  const double x = work.x[i];
  const auto sample = [&](double& offset, Vector& values) {
    const double moved = x + offset;
    if (moved < box_[i].lower || moved > box_[i].upper) return false;
    offset = moved - x;
    work.x[i] = moved;
    code(work.x, values);
    work.x[i] = x;
    return all_finite(values);
  };
  for (auto [a, b] : {std::pair{step, -step}, {step, 2 * step}, {-step, -2 * step}}) {
    if (!sample(a, work.near) || !sample(b, work.far)) continue;
    work.response = 0;
    for (std::size_t k = 0; k < work.values.size(); ++k) {
      const double near = work.near[k] - work.values[k];
      const double far = work.far[k] - work.values[k];
      // The slope at 0 of the parabola through the three points.
      work.derivative[k] = (near / a * b - far / b * a) / (b - a);
      const double change = std::max(std::abs(near), std::abs(far));
      if (change > 0) work.response = std::max(work.response, change / std::abs(work.values[k]));
    }
    return true;
  }
  return false;
}

void Differences::jacobian(const Code& code, In x, In values, Out jacobian, double noise,
                           bool sharp) const {
  const std::size_t count = values.size();
  Work work{Vector(x.begin(), x.end()), values, Vector(count), Vector(count), Vector(count)};
  const double share = std::cbrt(noise);
  const double clear = std::min(1e5 * noise, 1e-4);
  for (std::size_t i = 0; i < x.size(); ++i) {
    std::ranges::fill(work.derivative, box_.fixes(i) ? 0 : unknown);
    if (!box_.fixes(i)) {
      double step = std::min(share * length(x, i), (box_[i].upper - box_[i].lower) / 4);
      // A step that is lost in rounding is lengthened: a tiny start may only have meant zero.
      while (differentiate(code, i, step, work) && work.response < clear &&
             step < share * std::max(std::abs(x[i]), 1.0)) {
        step *= 32;
      }
      const Vector fine = sharp ? work.derivative : Vector();
      if (sharp && differentiate(code, i, 2 * step, work)) {
        subtract(fine, work.derivative, work.derivative);
        move_along(fine, 1.0 / 3, work.derivative, work.derivative);
      }
    }
    for (std::size_t k = 0; k < count; ++k) jacobian[k * x.size() + i] = work.derivative[k];
  }
}

void Differences::along(const Code& code, In x, In values, In direction, Out derivative,
                        double noise) const {
  double size = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (std::abs(direction[i]) > size * length(x, i) && !box_.fixes(i))
      size = std::abs(direction[i]) / length(x, i);
  }
  std::ranges::fill(derivative, 0);
  if (size == 0) return;
  const double step = std::sqrt(noise) / size;

  // Parts of the direction that would cross a bound are taken backwards, in a second difference.
  Vector moved(x.size());
  Vector changed(values.size());
  for (const double sign : {1.0, -1.0}) {
    bool any = box_.open() && sign > 0;
    if (any) move_along(x, step, direction, moved);
    for (std::size_t i = 0; i < x.size() && !box_.open(); ++i) {
      const bool crosses = excess(x[i] + step * direction[i], box_[i]) != 0;
      moved[i] = crosses == (sign < 0) ? x[i] + sign * step * direction[i] : x[i];
      any = any || moved[i] != x[i];
    }
    if (!any) continue;
    box_.clamp(moved);
    code(moved, changed);
    subtract(changed, values, changed);
    move_along(derivative, sign / step, changed, derivative);
  }
}

}  // namespace talweg::descent
