// The linear model r + J·s of the residuals at a point. The driver and the verdict are written
// against this alone; dense, block, banded and sparse Jacobians each implement it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "eval/fold.hpp"
#include "talweg/result.hpp"

namespace talweg::squares {

/// A Gram matrix serves while correlation costs it under half of its digits.
inline constexpr double most_gram_inflation = 1e8;
/// A column of J whose squared norm is below this has underflowed, and gives no direction.
inline constexpr double least_column_square = 1e-290;

/// In a list of held parameters, marks one whose bounds are equal: it is known, not undetermined.
inline constexpr char held_by_bounds = 2;

/// What the data determine at a point. Matrices are stored by columns, each as long as the point.
struct Determination {
  /// W, such that W·Wᵀ is the inverse of JᵀJ (a generalized one, if there are null directions).
  /// Only a dense model forms it.
  std::vector<double> whitening;
  /// Steps that leave the residuals unchanged, each of unit length once scaled by `column_norms`.
  std::vector<double> null_directions;
  /// 1 for a column that is zero.
  std::vector<double> column_norms;
  std::size_t rank = 0;
  /// The largest factor by which correlation inflates a variance: about the squared condition
  /// number.
  double inflation = 1;
  /// The share of a null direction, below which a quantity is taken not to move along it.
  double null_threshold = 0;
  /// A model in blocks gives only the rank and this: what all the data determine about the
  /// parameters of each block.
  std::vector<Determination> blocks;

  [[nodiscard]] const Determination& of_block(std::size_t block) const {
    return blocks.empty() ? *this : blocks[block];
  }
  /// Whether a quantity with this gradient stays the same along every null direction.
  [[nodiscard]] bool determines(std::span<const double> gradient) const;
  [[nodiscard]] bool determines_parameter(std::size_t index) const;
  [[nodiscard]] bool complete() const;
  /// The parameter's entry on the diagonal of W·Wᵀ: its variance, if the residuals' is 1.
  [[nodiscard]] double variance(std::size_t index) const;
};

/// See kernel/lm.hpp for `gradient`, `diagonal`, `solve` and `decrease`.
class LinearModel {
 public:
  virtual ~LinearModel() = default;

  /// Moves to a point. Returns the cost, or NaN if it or a derivative is not finite; an entry of
  /// the diagonal is then NaN unless it still holds. Fold::qr asks for the most accurate form that
  /// the model has, and Fold::edges for no more than the gradient and the diagonal.
  virtual double evaluate(std::span<const double> point, Fold kind) = 0;
  /// See Residuals::fold_by_secant.
  virtual double evaluate_by_secant(std::span<const double> /*point*/, Fold /*kind*/) {
    return unknown;
  }

  /// The form that it has now.
  [[nodiscard]] Fold kind() const { return kind_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] double gradient(int i) const { return memory_[i]; }
  [[nodiscard]] double diagonal(int i) const { return memory_[size_ + i]; }
  virtual double solve(std::span<const double> penalty, std::span<double> step) = 0;
  [[nodiscard]] virtual double decrease(std::span<const double> step) = 0;

  /// The columns marked `held` count as zero. From a Gram matrix, the answer holds only if its
  /// `inflation` is at most `most_gram_inflation`.
  [[nodiscard]] virtual Determination determine(std::span<const char> held);
  /// step = W·u, and u = Wᵀ·gradient, where u has `found.rank` entries and JᵀJ is, or is near, the
  /// identity in u. `found` is from the last `determine`, and no later `solve` may be damped.
  virtual void whiten(const Determination& found, std::span<const double> u,
                      std::span<double> step) const;
  virtual void whiten_gradient(const Determination& found, std::span<const double> gradient,
                               std::span<double> u) const;

 protected:
  /// `room` is so many further numbers, which share its allocation.
  explicit LinearModel(std::size_t size, std::size_t room = 0)
      : size_(static_cast<int>(size)), memory_(2 * size + room) {}

  [[nodiscard]] std::span<double> gradients() { return std::span(memory_).first(size_); }
  [[nodiscard]] std::span<double> diagonals() { return std::span(memory_).subspan(size_, size_); }
  [[nodiscard]] double* room() { return memory_.data() + 2 * size_; }

  Fold kind_ = Fold::gram;

 private:
  int size_;
  std::vector<double> memory_;
};

}  // namespace talweg::squares
