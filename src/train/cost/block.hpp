// One thread's work on a block of rows, dense or sparse: scores, slopes, and the sums made of them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "eval/vectors.hpp"
#include "train/rows/kernels.hpp"
#include "train/rows/survey.hpp"

namespace talweg::training {

/// A scaling, laid out for the kernels. It turns the zero past a row's end into the intercept's 1.
struct PaddedScaling {
  explicit PaddedScaling(const Scaling& scaling);

  std::size_t width;
  std::size_t stride;
  AlignedDoubles centre;
  AlignedDoubles inverse;
  bool centred;
};

/// Vectors have an entry for each feature and then one for the intercept.
class RowBlock {
 public:
  /// The scaling must outlive it. It serves the pages of one store.
  RowBlock(const PaddedScaling& scaling, bool sparse);

  /// Takes up to `block_rows` of a page, from `first` on: in turn, or as `order` lists them.
  void take(const Page& page, std::size_t first, std::size_t count,
            std::span<const std::size_t> order = {});

  /// Sets the rows' scores, without the intercept. This or `apply_loss` must follow `take`.
  void project(In point);
  /// Sets the rows' scores, slopes and curvatures; and adds to `totals`, unless it is null.
  void apply_loss(const LossShape& loss, In point, LossSums* totals);
  /// Adds the rows, or their squares, each times its factor.
  void add_rows(const double* factors, Out out, bool squared = false) const;
  /// Adds the rows' products, times their curvatures, to the lower triangle of an aligned square of
  /// side `stride`. This spends the block, as `weighted_rows` does.
  void add_gram(double* gram);
  /// The rows, dense and `stride` apart, each times the root of its curvature.
  [[nodiscard]] const double* weighted_rows();

  [[nodiscard]] std::size_t count() const { return block_.rows; }
  /// The sum of the rows' weights.
  [[nodiscard]] double weight() const { return weight_; }
  /// The column of each sparse entry in the block.
  [[nodiscard]] std::span<const std::int32_t> columns() const {
    return {indices_, starts_[count()]};
  }
  [[nodiscard]] RowValues& rows() { return rows_; }

 private:
  /// How many rows ahead of its use a row is fetched, if it is short.
  static constexpr std::size_t longest_lead = 24;
  static constexpr std::size_t numbers_fetched_ahead = 4096;
  static constexpr std::size_t most_seen = block_rows + longest_lead + block_rows / 2 + row_padding;

  /// The block's rows, and those that are fetched while it is worked on.
  [[nodiscard]] std::size_t seen() const { return count() + lead_ + count() / 2 + row_padding; }
  void clear_dense_block();
  void take_sparse(const Page& page, const std::size_t* chosen, bool in_turn);

  const TrainKernels& kernels_ = train_kernels();
  const PaddedScaling& scaling_;
  bool sparse_;
  std::size_t lead_;
  AlignedDoubles memory_;
  DenseBlock block_;
  RowValues rows_{};
  double weight_ = 0;
  /// The dense rows of this block, and then those to come, which are fetched from memory early.
  const double* sources_[most_seen] = {};
  /// Sparse rows, standardised. Row i is from `starts_[i]` to `starts_[i + 1]`.
  Vector values_;
  const std::int32_t* indices_ = nullptr;
  std::vector<std::int32_t> gathered_indices_;
  std::size_t starts_[block_rows + 1] = {};
};

}  // namespace talweg::training
