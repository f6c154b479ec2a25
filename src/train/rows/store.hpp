// The training rows, in pages: in the caller's arrays, in memory, or in a temporary file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <vector>

#include "train/rows/page.hpp"

namespace talweg::training {

/// Rows that own their numbers.
struct RowBuffer {
  std::vector<double> values;
  /// Empty if dense.
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> indices;
  std::vector<double> y;
  std::vector<double> weights;

  /// Empties it, and keeps the memory.
  void reset(bool sparse);
  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] Page view(std::size_t width) const;
};

/// Numbers of pages.
using Pages = std::vector<std::size_t>;

class Store {
 public:
  /// Looks at rows that must outlive it.
  explicit Store(const Page& rows);
  /// Starts empty, and moves to a temporary file when it outgrows `memory` bytes.
  Store(std::size_t width, bool sparse, bool weighted, std::size_t memory);

  /// Copies one row. A sparse row may go into a dense store, and widens a sparse one.
  void add(const Page& from, std::size_t row);
  /// Ends the adding. Sparse columns are then numbered from `first_column`, and there are `width`.
  void finish(std::size_t width, std::int32_t first_column = 0);

  /// A copy of some columns, given in rising order. It is on disk if it is too large, as this is.
  [[nodiscard]] Store with_columns(std::span<const std::size_t> columns) const;

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t entries() const { return entries_; }
  [[nodiscard]] bool sparse() const { return sparse_; }
  [[nodiscard]] bool weighted() const { return weighted_; }
  [[nodiscard]] bool borrowed() const { return !on_disk() && owned_.y.empty(); }
  [[nodiscard]] bool on_disk() const { return file_ != nullptr; }
  [[nodiscard]] std::size_t bytes_on_disk() const { return written_; }
  [[nodiscard]] Pages pages() const;
  [[nodiscard]] std::size_t rows_in(std::span<const std::size_t> pages) const;

  /// A page may be read into `buffer`. Several threads may do this at once.
  [[nodiscard]] Page load(std::size_t page, RowBuffer& buffer) const;
  /// Several pages as one. Unless the store is on disk, they must be all the pages, in order.
  [[nodiscard]] Page load(std::span<const std::size_t> pages, RowBuffer& buffer) const;

 private:
  struct Extent {
    std::size_t rows;
    std::size_t entries;
    /// The first row, or the first byte in the file.
    std::size_t position;
  };

  /// Completes a row whose entries were appended from `before` on.
  void end_row(const Page& from, std::size_t row, std::size_t before);
  void cut_into_pages(const Page& rows);
  void spill();

  std::size_t width_;
  bool sparse_;
  bool weighted_;
  std::size_t memory_ = 0;
  std::size_t rows_ = 0;
  std::size_t entries_ = 0;
  std::int32_t first_column_ = 0;
  RowBuffer owned_;
  Page resident_;
  std::vector<Extent> extents_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::size_t written_ = 0;
};

/// One page, at random, from each run of `factor`: a fair sample even of a sorted file.
[[nodiscard]] Pages thinned(const Pages& pages, std::size_t factor);

}  // namespace talweg::training
