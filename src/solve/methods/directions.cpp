// The directions of steepest descent, conjugate gradients, BFGS and Newton's method, as in Nocedal
// and Wright's Numerical Optimization, each taken within the variables that no bound holds. The
// table of methods is read here, so that its rows can name them.
#include <array>

#include "eval/vectors.hpp"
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

// The inverse Hessian is H = γI + Σ (u s' + s u'), with a pair for each update. While there are
// fewer pairs than variables they cost less to apply than a matrix does. After that it is one.
class Bfgs final : public Direction {
 public:
  Bfgs(const Task& task, std::size_t size)
      : box_(task.box),
        size_(size < short_vector ? size : whole_cache_lines(size)),
        capacity_(size < short_vector ? 0 : std::min(size, most_pairs)),
        downhill_(size_),
        change_(size_),
        product_(size_) {}

  bool propose(const Point& at, Out direction) override {
    downhill(box_, at, direction);
    if (!std::equal(direction.begin(), direction.end(), downhill_.begin())) {
      copy(direction, downhill_);
      times(downhill_, product_);
    }
    if (scale_ == 0) return false;
    copy(In(product_).first(direction.size()), direction);
    box_.drop_held(at.x, at.gradient, direction);
    return true;
  }

  // H += (1 + y'Hy / s'y) s s' / s'y - (Hy s' + s y'H) / s'y, from γ = s'y / y'y. One product with
  // H gives both Hy and the next direction.
  void learn(const Point& from, const Point& to) override {
    if (steps_.size() == count_) {
      steps_.push_back(storage_.emplace_back(2 * size_).data());
      images_.push_back(steps_.back() + size_);
    }
    const Out step(steps_[count_], size_);
    const Out image(images_[count_], size_);
    std::ranges::fill(step.subspan(to.x.size()), 0);
    subtract(to.x, from.x, step);
    subtract(to.gradient, from.gradient, change_);
    box_.drop_held(from.x, from.gradient, change_);
    const double curvature = dot(step, change_);
    if (!(curvature > 0) || !std::isfinite(1 / curvature)) return;
    if (scale_ == 0) {
      scale_ = curvature / dot(change_, change_);
      times(downhill_, product_);
    }
    copy(product_, image);
    for (std::size_t i = 0; i < to.x.size(); ++i) downhill_[i] = -to.gradient[i];
    box_.drop_held(from.x, from.gradient, downhill_);
    times(downhill_, product_);
    subtract(image, product_, image);
    move_along(image, -(1 + dot(change_, image) / curvature) / 2, step, image);
    multiply(image, -1 / curvature);
    move_along(product_, dot(step, downhill_), image, product_);
    move_along(product_, dot(image, downhill_), step, product_);
    if (++count_ > capacity_ || matrix_.rows > 0) move_pairs_to_matrix();
  }

  bool forget() override {
    matrix_ = {};
    count_ = 0;
    return std::exchange(scale_, 0) > 0;
  }

 private:
  static constexpr std::size_t most_pairs = 500;

  void move_pairs_to_matrix() {
    if (matrix_.rows == 0) multiply((matrix_ = Matrix::identity(size_)).values, scale_);
    for (std::size_t k = 0; k < count_; ++k)
      vector_kernels().add_symmetric(matrix_.values.data(), size_, 1, images_[k], steps_[k]);
    count_ = 0;
  }

  void times(In x, Out out) {
    if (matrix_.rows > 0) return matrix_.times(x, out);
    const Pairs pairs{steps_.data(), images_.data(), count_, size_};
    weights_.resize(4 * count_);
    vector_kernels().project(pairs, x.data(), x.data(), weights_.data());
    // Each vector of a pair is weighted by the other's product.
    for (std::size_t k = 0; k < 2 * count_; ++k) weights_[k] = weights_[4 * (k / 2) + 3 - k % 2];
    vector_kernels().combine(pairs, weights_.data(), scale_, x.data(), out.data());
  }

  const Box& box_;
  std::size_t size_;  // With zeros for padding.
  std::size_t capacity_;
  std::size_t count_ = 0;
  double scale_ = 0;  // γ
  Matrix matrix_;
  std::vector<AlignedDoubles> storage_;
  std::vector<double*> steps_;
  std::vector<double*> images_;
  Vector downhill_;
  Vector change_;
  Vector product_;  // H times `downhill_`.
  Vector weights_;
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
