// A least-squares problem in blocks of rows, each with parameters of its own and some that all
// share.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "solve/squares/problem.hpp"

namespace talweg::squares {

/// A joint point holds the whole point of the first block, and then the own parameters of each
/// other block in turn. So with one block it is that block's point.
class Layout {
 public:
  /// `shared` marks, among the `width` parameters that every block has, those with one value for
  /// all. It is not read if there is one block.
  Layout(std::size_t blocks, std::size_t width, std::span<const char> shared);

  [[nodiscard]] std::size_t blocks() const { return blocks_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  /// How many of a block's parameters are its own, if there are several blocks.
  [[nodiscard]] std::size_t own() const { return own_; }
  [[nodiscard]] std::size_t size() const { return width_ + (blocks_ - 1) * own_; }

  /// A parameter's place in the order that has a block's own first, if there are several blocks.
  [[nodiscard]] std::size_t column_of(std::size_t parameter) const { return columns_[parameter]; }
  /// Where a block's parameter lies in the joint point.
  [[nodiscard]] std::size_t place(std::size_t block, std::size_t parameter) const {
    if (block == 0 || columns_[parameter] >= own_) return parameter;
    return width_ + (block - 1) * own_ + columns_[parameter];
  }

  [[nodiscard]] std::vector<double> part_of(std::span<const double> joint, std::size_t block) const;
  template <class Values, class Joint>
  void set_part(const Values& values, std::size_t block, Joint& joint) const {
    for (std::size_t k = 0; k < width_; ++k) joint[place(block, k)] = values[k];
  }

 private:
  std::size_t blocks_;
  std::size_t width_;
  std::size_t own_ = 0;
  std::vector<std::size_t> columns_;
};

/// The sum of several blocks' costs. Time and memory are linear in their number.
class BlockCost final : public CostFunction {
 public:
  /// `threads` work on different blocks.
  BlockCost(Layout layout, std::vector<std::unique_ptr<Residuals>> blocks, int threads);

  [[nodiscard]] std::unique_ptr<LinearModel> make_model(std::size_t size) override;
  [[nodiscard]] double resolution() const override { return resolution_; }

  const Layout layout;
  const std::vector<std::unique_ptr<Residuals>> blocks;
  const int threads;

 private:
  double resolution_;
};

}  // namespace talweg::squares
