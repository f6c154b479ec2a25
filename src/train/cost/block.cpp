// One thread's work on a block of rows, dense or sparse: scores, slopes, and the sums made of them.
#include "train/cost/block.hpp"

#include <algorithm>
#include <cassert>
#include <functional>
#include <numeric>
#include <utility>

namespace talweg::training {

PaddedScaling::PaddedScaling(const Scaling& scaling)
    : width(scaling.scale.size()),
      stride(stride_for(width)),
      centre(stride),
      inverse(stride),
      centred(std::ranges::any_of(scaling.centre, [](double value) { return value != 0; })) {
  for (std::size_t j = 0; j < stride; ++j) {
    centre.data()[j] = j < width ? scaling.centre[j] : -1;
    inverse.data()[j] = j < width ? 1 / scaling.scale[j] : static_cast<double>(j == width);
  }
}

RowBlock::RowBlock(const PaddedScaling& scaling, bool sparse)
    : scaling_(scaling),
      sparse_(sparse),
      lead_(sparse
                ? longest_lead
                : std::clamp<std::size_t>(numbers_fetched_ahead / scaling.stride, 1, longest_lead)),
      block_{nullptr, 0, scaling.width, scaling.stride} {
  std::ranges::fill(rows_.weight, 1);
  if (!sparse) clear_dense_block();
}

void RowBlock::clear_dense_block() {
  memory_ = AlignedDoubles(block_rows * block_.stride);
  block_.values = memory_.data();
  std::fill_n(block_.values, block_rows * block_.stride, 0.0);
}

void RowBlock::take(const Page& page, std::size_t first, std::size_t count,
                    std::span<const std::size_t> order) {
  assert(count <= block_rows && first + count <= page.rows);
  block_.rows = count;
  const std::size_t last = (order.empty() ? page.rows : order.size()) - 1;
  std::size_t chosen[most_seen];
  if (order.empty() && !sparse_) {
    // Rows that are only fetched may lie beyond the page.
    const double* row = page.values + first * page.width;
    for (const double*& source : std::span(sources_, seen()))
      source = std::exchange(row, row + page.width);
    std::fill_n(sources_ + count, -count % row_padding, sources_[0]);
  } else {
    for (std::size_t k = 0; k < seen(); ++k)
      chosen[k] = order.empty() ? first + k : order[std::min(first + k, last)];
  }
  if (order.empty()) {
    std::copy_n(page.y + first, count, rows_.y);
    if (page.weights != nullptr) std::copy_n(page.weights + first, count, rows_.weight);
  }
  for (std::size_t k = 0; k < count && !order.empty(); ++k) {
    const std::size_t later = order[std::min(first + k + block_rows, last)];
    __builtin_prefetch(page.y + later);
    if (sparse_) __builtin_prefetch(page.starts + later);
    rows_.y[k] = page.y[chosen[k]];
    if (page.weights != nullptr) rows_.weight[k] = page.weights[chosen[k]];
  }
  weight_ = page.weights != nullptr ? std::reduce(rows_.weight, rows_.weight + count)
                                    : static_cast<double>(count);
  if (sparse_) return take_sparse(page, chosen, order.empty());
  for (std::size_t k = 0; k < seen() && !order.empty(); ++k)
    sources_[k] = page.values + chosen[k] * page.width;
}

void RowBlock::take_sparse(const Page& page, const std::size_t* chosen, bool in_turn) {
  for (std::size_t row = 0; row < count(); ++row)
    starts_[row + 1] = starts_[row] + page.start(chosen[row] + 1) - page.start(chosen[row]);
  const std::size_t entries = starts_[count()];
  values_.resize(std::max(values_.size(), entries));
  const double* raw = page.values + page.start(chosen[0]);
  indices_ = page.indices + page.start(chosen[0]);
  if (!in_turn) {
    gathered_indices_.resize(values_.size());
    for (std::size_t row = 0; row < count(); ++row) {
      for (std::size_t k = page.start(chosen[row + lead_]); k < page.start(chosen[row + lead_] + 1);
           k += 8) {
        __builtin_prefetch(page.values + k);
        __builtin_prefetch(page.indices + k);
      }
      const std::size_t first = page.start(chosen[row]);
      const std::size_t length = starts_[row + 1] - starts_[row];
      std::copy_n(page.values + first, length, values_.data() + starts_[row]);
      std::copy_n(page.indices + first, length, gathered_indices_.data() + starts_[row]);
    }
    raw = values_.data();
    indices_ = gathered_indices_.data();
  }
  double* values = values_.data();
  if (scaling_.centred) {
    for (std::size_t k = 0; k < entries; ++k)
      values[k] = raw[k] - scaling_.centre.data()[indices_[k]];
    raw = values;
  }
#pragma GCC unroll 4
  for (std::size_t k = 0; k < entries; ++k)
    values[k] = raw[k] * scaling_.inverse.data()[indices_[k]];
}

void RowBlock::project(In point) {
  if (!sparse_) {
    return kernels_.project(block_, sources_, lead_, scaling_.centre.data(),
                            scaling_.inverse.data(), point.data(), rows_.score);
  }
  for (std::size_t row = 0; row < count(); ++row) {
    double score = 0;
    for (std::size_t k = starts_[row]; k < starts_[row + 1]; ++k)
      score += values_[k] * point[indices_[k]];
    rows_.score[row] = score;
  }
}

void RowBlock::apply_loss(const LossShape& loss, In point, LossSums* totals) {
  project(point);
  kernels_.apply_loss(loss, point.back(), count(), rows_, totals);
}

void RowBlock::add_rows(const double* factors, Out out, bool squared) const {
  if (!sparse_)
    return kernels_.add_rows(block_, factors, squared, out.data(), sources_ + count() + lead_);
  const auto scatter = [&](auto entry) {
    for (std::size_t row = 0; row < count(); ++row) {
      const double factor = factors[row];
      for (std::size_t k = starts_[row]; k < starts_[row + 1]; ++k)
        out[indices_[k]] += factor * entry(values_[k]);
      out.back() += factor;
    }
  };
  squared ? scatter([](double value) { return value * value; }) : scatter(std::identity());
}

void RowBlock::add_gram(double* gram) {
  if (!sparse_) {
    kernels_.weigh(block_, rows_.curvature);
    kernels_.add_gram(block_, gram, sources_[count() + lead_ - 1]);
    return;
  }
  for (std::size_t row = 0; row < count(); ++row) {
    for (std::size_t k = starts_[row]; k < starts_[row + 1]; ++k) {
      const double factor = rows_.curvature[row] * values_[k];
      double* line = gram + indices_[k] * block_.stride;
      for (std::size_t m = starts_[row]; m <= k; ++m) line[indices_[m]] += factor * values_[m];
    }
  }
  add_rows(rows_.curvature, {gram + block_.width * block_.stride, block_.width + 1});
}

const double* RowBlock::weighted_rows() {
  if (sparse_) {
    clear_dense_block();
    for (std::size_t row = 0; row < count(); ++row) {
      double* z = block_.values + row * block_.stride;
      for (std::size_t k = starts_[row]; k < starts_[row + 1]; ++k) z[indices_[k]] = values_[k];
      z[block_.width] = 1;
    }
  }
  kernels_.weigh(block_, rows_.curvature);
  return block_.values;
}

}  // namespace talweg::training
