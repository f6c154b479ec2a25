// The directions of steepest descent, conjugate gradients, BFGS and Newton's method, as in Nocedal
// and Wright's Numerical Optimization, each taken within the variables that no bound holds. The
// table of methods is read here, so that its rows can name them.
#include <array>

#include "solve/methods/stepper.hpp"

namespace talweg::descent {
namespace {

void downhill(const Box& box, const Point& at, Out direction) {
  for (std::size_t i = 0; i < direction.size(); ++i) direction[i] = -at.gradient[i];
  box.drop_held(at.x, at.gradient, direction);
}

class Steepest final : public Direction {
 public:
  Steepest(const Task& task, std::size_t /*size*/) : box_(task.box) {}

  bool propose(const Point& at, Out direction) override {
    downhill(box_, at, direction);
    return false;
  }

 private:
  const Box& box_;
};

// Polak and Ribiere's formula, with a negative beta replaced by zero.
class ConjugateGradient final : public Direction {
 public:
  ConjugateGradient(const Task& task, std::size_t size) : box_(task.box), residual_(size) {}

  bool propose(const Point& at, Out direction) override {
    downhill(box_, at, direction);
    const double before = dot(residual_, residual_);
    const double beta = (dot(direction, direction) - dot(direction, residual_)) / before;
    copy(direction, residual_);
    conjugate_ = !previous_.empty() && beta > 0 && std::isfinite(beta);
    if (conjugate_) move_along(direction, beta, previous_, direction);
    box_.drop_held(at.x, at.gradient, direction);
    previous_.assign(direction.begin(), direction.end());
    return false;
  }

  bool forget() override {
    previous_.clear();
    return conjugate_;
  }

 private:
  const Box& box_;
  Vector residual_;
  Vector previous_;
  bool conjugate_ = false;
};

class Bfgs final : public Direction {
 public:
  Bfgs(const Task& task, std::size_t size)
      : box_(task.box), step_(size), change_(size), image_(size) {}

  bool propose(const Point& at, Out direction) override {
    downhill(box_, at, direction);
    if (inverse_.rows == 0) return false;
    inverse_.times(direction, image_);
    copy(image_, direction);
    box_.drop_held(at.x, at.gradient, direction);
    return true;
  }

  // H += (1 + y'Hy / s'y) s s' / s'y - (Hy s' + s y'H) / s'y, from H = (s'y / y'y) I.
  void learn(const Point& from, const Point& to) override {
    subtract(to.x, from.x, step_);
    subtract(to.gradient, from.gradient, change_);
    box_.drop_held(from.x, from.gradient, change_);
    const double curvature = dot(step_, change_);
    if (!(curvature > 0) || !std::isfinite(1 / curvature)) return;
    if (inverse_.rows == 0) {
      inverse_ = Matrix::identity(step_.size());
      multiply(inverse_.values, curvature / dot(change_, change_));
    }
    inverse_.times(change_, image_);
    move_along(image_, -(1 + dot(change_, image_) / curvature) / 2, step_, image_);
    vector_kernels().add_symmetric(inverse_.values.data(), step_.size(), -1 / curvature,
                                   image_.data(), step_.data());
  }

  bool forget() override { return std::exchange(inverse_, {}).rows > 0; }

 private:
  const Box& box_;
  Matrix inverse_;
  Vector step_;
  Vector change_;
  Vector image_;
};

// Solves H d = -g whatever the signs of the curvature, so it heads for saddles as readily as
// minima.
class PlainNewton final : public Direction {
 public:
  PlainNewton(const Task& task, std::size_t /*size*/) : task_(task) {}

  bool propose(const Point& at, Out direction) override {
    const std::size_t size = at.x.size();
    Matrix hessian(size, size);
    task_.objective.hessian(at.x, hessian);
    Vector target(size);
    downhill(task_.box, at, target);
    for (std::size_t i = 0; i < size; ++i) {
      if (task_.box.blocks(i, at.x[i], -at.gradient[i])) {
        std::ranges::fill(hessian[i], 0);
        hessian(i, i) = 1;
      }
      const double unit = magnitude(norm(hessian[i]));
      multiply(hessian[i], 1 / unit);
      target[i] /= unit;
    }
    zero_if_not_finite(hessian.values);
    std::ranges::fill(direction, 0);
    row_space_of(hessian, epsilon).inverse.add_rows(target, direction);
    return true;
  }

 private:
  const Task& task_;
};

template <class Kind>
std::unique_ptr<Direction> make(const Task& task, std::size_t size) {
  return std::make_unique<Kind>(task, size);
}

}  // namespace

std::span<const MethodTraits> method_table() {
#define TALWEG_TRAITS(enumerator, text, ...) \
  MethodTraits{.method = Method::enumerator, .name = text, __VA_ARGS__},
  static constexpr std::array all = {MethodTraits{Method::automatic, "auto"},
                                     TALWEG_METHODS(TALWEG_TRAITS)};
#undef TALWEG_TRAITS
  return all;
}

}  // namespace talweg::descent
