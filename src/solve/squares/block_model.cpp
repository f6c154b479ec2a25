// The linear model of a problem in blocks. Each block's own parameters are eliminated by rotations
// of its QR factor, which leaves a few rows in the shared ones: the Schur complement, in
// square-root form.
#include "solve/squares/block_model.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "core/threads.hpp"
#include "linalg/pivoted_qr.hpp"
#include "solve/squares/dense_model.hpp"

namespace talweg::squares {
namespace {

using linalg::TriangularFactor;

// The columns of its factors are in the order of Layout::column_of, with the residuals last.
class BlockModel final : public LinearModel {
 public:
  explicit BlockModel(const BlockCost& source)
      : LinearModel(source.layout.size()),
        source_(source),
        blocks_(source.layout.blocks()),
        width_(source.layout.width()),
        own_(source.layout.own()),
        parameters_(width_),
        factors_(blocks_, TriangularFactor(width_ + 1)),
        reduced_(width_ + 1) {
    for (std::size_t k = 0; k < width_; ++k) parameters_[source.layout.column_of(k)] = k;
  }

  double evaluate(std::span<const double> point, Fold kind) override {
    kind_ = kind == Fold::edges && source_.blocks[0]->folds_edges() ? kind : Fold::qr;
    // For each block: its gradient, its diagonal and its cost.
    const std::size_t stride = 2 * width_ + 1;
    std::vector<double> edges(blocks_ * stride);
    parallel_for(blocks_, source_.threads, [&](std::size_t block, std::size_t) {
      DenseModel part(*source_.blocks[block], width_);
      double* const out = &edges[block * stride];
      for (std::size_t k = 0; k < width_; ++k) out[k] = point[source_.layout.place(block, k)];
      out[2 * width_] = part.evaluate({out, width_}, kind_);
      for (int k = 0; k < part.size(); ++k) {
        out[k] = part.gradient(k);
        out[width_ + k] = part.diagonal(k);
      }
      if (kind_ == Fold::qr) reorder(part.folded(), factors_[block]);
    });
    std::ranges::fill(gradients(), 0.0);
    std::ranges::fill(diagonals(), 0.0);
    double cost = 0;
    for (std::size_t block = 0; block < blocks_; ++block) {
      for (std::size_t k = 0; k < width_; ++k) {
        gradients()[source_.layout.place(block, k)] += edges[block * stride + k];
        diagonals()[source_.layout.place(block, k)] += edges[block * stride + width_ + k];
      }
      cost += edges[block * stride + 2 * width_];
    }
    return cost;
  }

  double solve(std::span<const double> penalty, std::span<double> step) override {
    eliminate(penalty);
    back_substitute(step, [&](std::span<const double> row) { return -row[width_]; });
    return weakest_;
  }

  double decrease(std::span<const double> step) override {
    double total = 0;
    for (std::size_t block = 0; block < blocks_; ++block) {
      for (std::size_t i = 0; i < width_; ++i) {
        const std::span<const double> row = factors_[block][i];
        double change = 0;
        for (std::size_t j = i; j < width_; ++j) change += row[j] * step[place(block, j)];
        total -= change * (2 * row[width_] + change);
      }
    }
    return total;
  }

  Determination determine(std::span<const char> held) override {
    std::vector<double> penalty(held.size());
    std::ranges::transform(held, penalty.begin(),
                           [](char is_held) { return is_held != 0 ? -1 : 0; });
    eliminate(penalty);
    Determination found = {.rank = rank_, .blocks = std::vector<Determination>(blocks_)};
    parallel_for(blocks_, source_.threads, [&](std::size_t block, std::size_t) {
      std::vector<double> rows(width_ * width_);
      std::vector<char> own_held(width_);
      for (std::size_t i = 0; i < width_; ++i) {
        own_held[parameters_[i]] = held[place(block, i)];
        for (std::size_t j = i; j < width_; ++j) {
          if (held[place(block, j)] == 0) rows[i * width_ + parameters_[j]] = row_of(block, i)[j];
        }
      }
      found.blocks[block] = determine_from_rows(rows, width_, source_.resolution(), own_held);
    });
    return found;
  }

  // W is the inverse of the whole factor, and u has an entry for each row that was kept.
  void whiten(const Determination& /*found*/, std::span<const double> u,
              std::span<double> step) const override {
    std::size_t next = u.size();
    back_substitute(step, [&](std::span<const double>) { return next > 0 ? u[--next] : 0; });
  }

  void whiten_gradient(const Determination& /*found*/, std::span<const double> gradient,
                       std::span<double> u) const override {
    std::vector<double> rest(gradient.begin(), gradient.end());
    std::size_t next = 0;
    const auto forward = [&](std::size_t block, std::size_t i) {
      const std::span<const double> row = row_of(block, i);
      if (row[i] == 0 || next == u.size()) return;
      const double value = u[next++] = rest[place(block, i)] / row[i];
      for (std::size_t j = i + 1; j < width_; ++j) rest[place(block, j)] -= row[j] * value;
    };
    for (std::size_t block = 0; block < blocks_; ++block) {
      for (std::size_t i = 0; i < own_; ++i) forward(block, i);
    }
    for (std::size_t i = own_; i < width_; ++i) forward(0, i);
  }

 private:
  [[nodiscard]] std::size_t place(std::size_t block, std::size_t column) const {
    return source_.layout.place(block, parameters_[column]);
  }
  // Of the whole factor, as the last elimination left it.
  [[nodiscard]] std::span<const double> row_of(std::size_t block, std::size_t i) const {
    return i < own_ ? eliminated_[block][i] : reduced_[i];
  }

  void reorder(std::span<const double> triangle, TriangularFactor& factor) const {
    std::vector<double> row(width_ + 1);
    factor.clear();
    for (std::size_t i = 0; i < width_; ++i) {
      for (std::size_t j = i; j < width_; ++j)
        row[source_.layout.column_of(j)] = triangle[packed(i, j)];
      row[width_] = triangle[packed(i, width_)];
      factor.add(row);
    }
  }

  void eliminate(std::span<const double> penalty) {
    std::vector<double> row(width_ + 1);
    // Damps one variable, or drops it if it is held or depends on those before it.
    const auto pivot_on = [&](TriangularFactor& factor, std::size_t block, std::size_t column) {
      const auto i = static_cast<int>(place(block, column));
      if (penalty[i] > 0) {
        row[column] = std::sqrt(penalty[i]);
        factor.add(row);
      }
      const double pivot = std::pow(factor[column][column], 2) / diagonal(i);
      if (penalty[i] < 0 || diagonal(i) == 0 || !(pivot > std::pow(source_.resolution(), 2))) {
        factor.drop(column);
        return;
      }
      weakest_ = std::min(weakest_, pivot);
      ++rank_;
    };
    weakest_ = 1;
    rank_ = 0;
    reduced_.clear();
    eliminated_ = factors_;
    for (std::size_t block = 0; block < blocks_; ++block) {
      for (std::size_t j = 0; j < own_; ++j) pivot_on(eliminated_[block], block, j);
      for (std::size_t j = own_; j < width_; ++j) reduced_.add(eliminated_[block][j]);
    }
    for (std::size_t j = own_; j < width_; ++j) pivot_on(reduced_, 0, j);
  }

  // `right_side(row)` is asked of each row that was kept, from the last to the first.
  template <class RightSide>
  void back_substitute(std::span<double> step, RightSide right_side) const {
    const auto backward = [&](std::size_t block, std::size_t i) {
      const std::span<const double> row = row_of(block, i);
      double rest = row[i] == 0 ? 0 : right_side(row);
      for (std::size_t j = i + 1; j < width_; ++j) rest -= row[j] * step[place(block, j)];
      step[place(block, i)] = row[i] == 0 ? 0 : rest / row[i];
    };
    for (std::size_t i = width_; i-- > own_;) backward(0, i);
    for (std::size_t block = blocks_; block-- > 0;) {
      for (std::size_t i = own_; i-- > 0;) backward(block, i);
    }
  }

  const BlockCost& source_;
  std::size_t blocks_;
  std::size_t width_;
  std::size_t own_;
  /// The parameter in each column.
  std::vector<std::size_t> parameters_;
  std::vector<TriangularFactor> factors_;
  /// From the last elimination: each block's rows in its own parameters, and the rows left over.
  std::vector<TriangularFactor> eliminated_;
  TriangularFactor reduced_;
  double weakest_ = 1;
  std::size_t rank_ = 0;
};

}  // namespace

Layout::Layout(std::size_t blocks, std::size_t width, std::span<const char> shared)
    : blocks_(blocks), width_(width) {
  if (blocks == 1) return;
  assert(shared.size() == width);
  own_ = std::ranges::count(shared, 0);
  std::size_t next_own = 0;
  std::size_t next_shared = own_;
  for (const char is_shared : shared)
    columns_.push_back(is_shared != 0 ? next_shared++ : next_own++);
}

std::vector<double> Layout::part_of(std::span<const double> joint, std::size_t block) const {
  std::vector<double> values(width_);
  for (std::size_t k = 0; k < width_; ++k) values[k] = joint[place(block, k)];
  return values;
}

// Reordering and elimination add their rounding to that of each block's own factor.
BlockCost::BlockCost(Layout layout, std::vector<std::unique_ptr<Residuals>> blocks, int threads)
    : layout(std::move(layout)),
      blocks(std::move(blocks)),
      threads(threads),
      resolution_(10 * this->blocks.at(0)->resolution()) {}

std::unique_ptr<LinearModel> BlockCost::make_model(std::size_t /*size*/) {
  return std::make_unique<BlockModel>(*this);
}

}  // namespace talweg::squares
