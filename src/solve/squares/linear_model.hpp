// The dense linear model of the residuals at a point, held as a Gram matrix or as a QR factor.
#pragma once

#include <span>
#include <vector>

#include "kernel/lm.hpp"
#include "solve/squares/problem.hpp"

namespace talweg::squares {

/// A Gram matrix serves while correlation costs it under half of its digits.
inline constexpr double most_gram_inflation = 1e8;

/// A linear model in the sense of kernel/lm.hpp.
class LinearModel {
 public:
  explicit LinearModel(std::size_t size);

  /// Returns the cost, or NaN if it or a derivative is not finite.
  double evaluate(Residuals& residuals, std::span<const double> point, Fold kind);

  [[nodiscard]] Fold kind() const { return kind_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] double gradient(int i) const { return memory_[packed(i, size_)]; }
  [[nodiscard]] double diagonal(int i) const { return memory_[packed(i, i)]; }
  double solve(std::span<const double> penalty, std::span<double> step);
  [[nodiscard]] double decrease(std::span<const double> step);

  /// The columns marked `dead` count as zero. From a Gram matrix, the answer holds only if its
  /// `inflation` is at most `most_gram_inflation`.
  [[nodiscard]] Determination determine(std::span<const char> dead);

 private:
  [[nodiscard]] std::span<double> triangle(int which) {
    const std::size_t length = triangle_size(size_ + 1);
    return {memory_.data() + which * length, length};
  }
  [[nodiscard]] std::span<double> factor() { return triangle(2); }
  [[nodiscard]] GramModel<double, int, double*> gram();
  void whiten_gram(Determination& found, std::span<const char> dead);

  int size_;
  Fold kind_ = Fold::gram;
  double resolution_ = 0;
  /// Three triangles: the Gram matrix, room to work, and the QR factor.
  std::vector<double> memory_;
};

}  // namespace talweg::squares
