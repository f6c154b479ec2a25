// The L-BFGS direction. The two-loop recursion runs on a table of inner products, so that an
// iteration reads the stored pairs twice: once to extend the table, once to add them up. From 100
// variables on, the textbook's loops take half as long again. With bounds, each pair and
// the gradient leave out the variables that are held at the time.
#include <array>

#include "eval/vectors.hpp"
#include "solve/methods/stepper.hpp"

namespace talweg::descent {
namespace {

constexpr std::size_t most_pairs = 12;

// Long vectors make each pair costly to read, and then fewer of them pay. In very few variables,
// old pairs add nothing.
std::size_t pairs_for(std::size_t size) { return size <= 500 ? std::min(2 * size, most_pairs) : 5; }

class Lbfgs final : public Direction {
 public:
  Lbfgs(const Box& box, std::size_t size)
      : box_(box),
        size_(size),
        capacity_(pairs_for(size)),
        storage_(2 * capacity_ * whole_cache_lines(size)) {
    for (std::size_t k = 0; k < capacity_; ++k) {
      steps_[k] = storage_.data() + 2 * k * whole_cache_lines(size);
      changes_[k] = steps_[k] + whole_cache_lines(size);
    }
  }

  bool propose(const Point& at, Out direction) override {
    In gradient = at.gradient;
    if (!box_.open()) {
      copy(gradient, direction);
      box_.drop_held(at.x, at.gradient, direction);
      gradient = direction;
    }
    if (count_ > 0) tabulate(count_ - 1, gradient);
    std::array<double, 2 * most_pairs> weights{};
    const double scale = recurse(weights);
    vector_kernels().combine(pairs(), weights.data(), scale > 0 ? -scale : -1, gradient.data(),
                             direction.data());
    box_.drop_held(at.x, at.gradient, direction);
    return scale > 0;
  }

  void learn(const Point& from, const Point& to) override {
    if (count_ == capacity_) drop_oldest();
    subtract(to.x, from.x, {steps_[count_], size_});
    subtract(to.gradient, from.gradient, {changes_[count_], size_});
    box_.drop_held(from.x, from.gradient, {changes_[count_], size_});
    ++count_;
  }

  bool forget() override { return std::exchange(count_, 0) > 0; }

 private:
  using Table = std::array<std::array<double, most_pairs>, most_pairs>;

  [[nodiscard]] Pairs pairs() const { return {steps_.data(), changes_.data(), count_, size_}; }

  // The products of every pair with change k, and with the gradient.
  void tabulate(std::size_t k, In gradient) {
    vector_kernels().project(pairs(), changes_[k], gradient.data(), products_.data());
    for (std::size_t j = 0; j < count_; ++j) {
      step_change_[j][k] = products_[4 * j];
      change_change_[j][k] = change_change_[k][j] = products_[4 * j + 1];
    }
  }

  // Finds the weights of the pairs in the direction, leaving out any pair without positive
  // curvature. Returns the scale s'y / y'y of the newest that has it, or 0.
  double recurse(Out weights) const {
    const auto curved = [&](std::size_t k) { return step_change_[k][k] > tiny; };
    std::array<double, most_pairs> alpha{};
    std::array<double, most_pairs> rho{};
    for (std::size_t k = 0; k < count_; ++k) rho[k] = 1 / step_change_[k][k];
    double scale = 0;
    for (std::size_t k = count_; k-- > 0;) {
      if (!curved(k)) continue;
      if (scale == 0) scale = step_change_[k][k] / change_change_[k][k];
      double product = products_[4 * k + 2];
      // The alpha that was found last comes last, so that the sum need not wait for it.
      for (std::size_t j = count_ - 1; j > k; --j) product -= alpha[j] * step_change_[k][j];
      alpha[k] = product * rho[k];
    }
    for (std::size_t k = 0; k < count_; ++k) {
      if (!curved(k)) continue;
      double product = products_[4 * k + 3];
      for (std::size_t j = 0; j < count_; ++j) product -= alpha[j] * change_change_[k][j];
      product *= scale;
      for (std::size_t j = 0; j < k; ++j) product -= weights[2 * j] * step_change_[j][k];
      weights[2 * k] = product * rho[k] - alpha[k];
      weights[2 * k + 1] = scale * alpha[k];
    }
    return scale;
  }

  void drop_oldest() {
    std::rotate(steps_.begin(), steps_.begin() + 1, steps_.begin() + count_);
    std::rotate(changes_.begin(), changes_.begin() + 1, changes_.begin() + count_);
    --count_;
    for (Table* table : {&step_change_, &change_change_}) {
      for (std::size_t j = 0; j < count_; ++j) {
        std::copy_n((*table)[j + 1].begin() + 1, count_, (*table)[j].begin());
      }
    }
  }

  const Box& box_;
  std::size_t size_;
  std::size_t capacity_;
  std::size_t count_ = 0;
  AlignedDoubles storage_;
  std::array<double*, most_pairs> steps_{};  // Oldest first.
  std::array<double*, most_pairs> changes_{};
  Table step_change_{};
  Table change_change_{};
  std::array<double, 4 * most_pairs> products_{};
};

}  // namespace

std::unique_ptr<Direction> make_lbfgs(const Task& task, std::size_t size) {
  return std::make_unique<Lbfgs>(task.box, size);
}

}  // namespace talweg::descent
