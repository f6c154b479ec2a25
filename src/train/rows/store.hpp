// The training rows, in pages: in the caller's arrays, in memory, or in a temporary file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "core/interrupt.hpp"
#include "linalg/dense.hpp"

namespace talweg::training {

using linalg::In;
using linalg::Indices;
using linalg::Out;
using linalg::Vector;

/// Thrown on Ctrl-C, or when the user's callback says to stop.
struct Interrupted : std::exception {};

inline void stop_if_interrupted() {
  if (interrupted()) throw Interrupted();
}

/// A run of rows, dense or sparse, that lives elsewhere.
struct Page {
  std::size_t rows = 0;
  std::size_t width = 0;
  const double* values = nullptr;
  /// Null if dense. Otherwise row i is entries `starts[i]` to `starts[i + 1]`.
  const std::int64_t* starts = nullptr;
  const std::int32_t* indices = nullptr;
  const double* y = nullptr;
  /// Null if every weight is 1.
  const double* weights = nullptr;

  [[nodiscard]] bool sparse() const { return starts != nullptr; }
  [[nodiscard]] std::size_t start(std::size_t row) const {
    return sparse() ? starts[row] : row * width;
  }
  [[nodiscard]] std::size_t entries() const { return start(rows) - start(0); }
  [[nodiscard]] double weight(std::size_t row) const {
    return weights != nullptr ? weights[row] : 1;
  }
  [[nodiscard]] Page slice(std::size_t first, std::size_t count) const;

  /// Calls `visit(column, value)` for each entry of a row.
  template <class Visit>
  void for_entries(std::size_t row, Visit visit) const {
    const std::size_t first = start(row);
    const std::size_t end = start(row + 1);
    for (std::size_t k = first; k < end; ++k)
      visit(sparse() ? static_cast<std::size_t>(indices[k]) : k - first, values[k]);
  }
};

/// Rows that own their numbers. The arrays that a Page would have null are empty.
struct RowBuffer {
  Vector values;
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> indices;
  Vector y;
  Vector weights;

  [[nodiscard]] Page view(std::size_t width) const;
};

/// Numbers of pages.
using Pages = Indices;

inline constexpr std::size_t no_memory_limit = std::numeric_limits<std::size_t>::max();

class Store {
 public:
  /// Looks at rows that must outlive it.
  explicit Store(const Page& rows);
  /// Starts empty, and moves to a temporary file when it outgrows `memory` bytes.
  Store(std::size_t width, bool sparse, bool weighted, std::size_t memory = no_memory_limit);

  /// Copies one row. A sparse row may go into a dense store, and widens a sparse one.
  void add(const Page& from, std::size_t row);
  /// Ends the adding. Sparse columns are then numbered from `first_column`, and there are `width`.
  void finish(std::size_t width, std::int32_t first_column = 0);

  /// A copy of some columns, given in rising order. It is on disk if it is too large, as this is.
  [[nodiscard]] Store with_columns(const Indices& columns) const;

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t entries() const { return entries_; }
  /// The mean number of entries in a row, with one for the intercept.
  [[nodiscard]] std::size_t row_length() const { return entries_ / rows_ + 1; }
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

  /// Into how many parts a pass is cut, if each part keeps `sums` numbers of its own. The number of
  /// threads has no say, so that it cannot change the sums.
  [[nodiscard]] std::size_t part_count(const Pages& pages, std::size_t sums) const;
  /// Calls `visit(page, part, worker)` for each page. One worker takes a part's pages, in order.
  void for_pages(const Pages& pages, std::size_t parts, int threads,
                 const std::function<void(const Page&, std::size_t, std::size_t)>& visit) const;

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
