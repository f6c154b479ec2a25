// The linear model of several least-squares problems that have some parameters in common.
//
// Each part's own parameters are eliminated by rotations of its QR factor, which leaves a few rows
// in the shared ones: the Schur complement, in square-root form. Time and memory are linear in the
// number of parts.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "solve/squares/problem.hpp"

namespace talweg::blocks {

/// A joint point holds the shared parameters, and then each part's own in turn.
class Layout {
 public:
  /// `shared` marks, among the parameters that every part has, those with one value for all.
  Layout(std::size_t parts, std::span<const char> shared);

  [[nodiscard]] std::size_t parts() const { return parts_; }
  /// The number of parameters of one part, and how many of those are its own.
  [[nodiscard]] std::size_t width() const { return columns_.size(); }
  [[nodiscard]] std::size_t own() const { return own_; }
  [[nodiscard]] std::size_t size() const { return width() - own_ + parts_ * own_; }

  /// Where a parameter lies in a part's factor, which has the shared ones last.
  [[nodiscard]] std::size_t column_of(std::size_t parameter) const { return columns_[parameter]; }
  /// Where a column of a part's factor lies in the joint point.
  [[nodiscard]] std::size_t place(std::size_t part, std::size_t column) const {
    return column >= own_ ? column - own_ : width() - own_ + part * own_ + column;
  }

  [[nodiscard]] std::vector<double> part_of(std::span<const double> joint, std::size_t part) const;
  void set_part(std::span<const double> values, std::size_t part, std::span<double> joint) const;

 private:
  std::size_t parts_;
  std::size_t own_ = 0;
  std::vector<std::size_t> columns_;
};

/// The triangular factor of the rows that have been added to it.
class Factor {
 public:
  explicit Factor(std::size_t size) : size_(size), entries_(size * size) {}
  /// From a packed triangle, and back.
  Factor(std::span<const double> triangle, std::size_t size);
  void write(std::span<double> triangle) const;

  [[nodiscard]] std::span<double> operator[](std::size_t row) {
    return {&entries_[row * size_], size_};
  }
  [[nodiscard]] std::span<const double> operator[](std::size_t row) const {
    return {&entries_[row * size_], size_};
  }

  /// Rotates a row in, and leaves it zero.
  void add(std::span<double> row);
  /// Holds a variable at zero: what its row says of later variables passes to their rows.
  void drop(std::size_t variable);
  void clear();

 private:
  std::size_t size_;
  std::vector<double> entries_;
};

/// A linear model in the sense of kernel/lm.hpp.
class BlockModel {
 public:
  /// The layout must outlive it.
  explicit BlockModel(const Layout& layout);

  /// Returns the total cost, or NaN if it or a derivative is not finite.
  double evaluate(std::span<const squares::Problem> parts, std::span<const double> point,
                  int threads);
  /// Takes a parameter to have no effect on one part.
  void silence(std::size_t part, std::size_t parameter);
  /// The squared norm of a parameter's column in one part.
  [[nodiscard]] double effect(std::size_t part, std::size_t parameter) const;
  [[nodiscard]] std::span<const double> costs() const { return costs_; }

  [[nodiscard]] int size() const { return static_cast<int>(gradient_.size()); }
  [[nodiscard]] double gradient(int i) const { return gradient_[i]; }
  [[nodiscard]] double diagonal(int i) const { return diagonal_[i]; }
  double solve(std::span<const double> penalty, std::span<double> step);
  [[nodiscard]] double decrease(std::span<const double> step) const;

  /// After an undamped `solve`: how many parameters it could determine, and what all the parts
  /// together say about those of one.
  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] squares::Determination determine(std::size_t part) const;

 private:
  void eliminate(Factor& factor, std::size_t part, std::size_t column,
                 std::span<const double> penalty);

  const Layout* layout_;
  std::vector<Factor> factors_;
  /// From the last `solve`: each part's damped factor, and the rows left over from all of them.
  std::vector<Factor> damped_;
  Factor reduced_;
  std::vector<double> costs_;
  std::vector<double> gradient_;
  std::vector<double> diagonal_;
  std::vector<double> row_;
  double resolution_ = 0;
  double weakest_ = 1;
  std::size_t rank_ = 0;
};

}  // namespace talweg::blocks
