// A run of training rows, dense or sparse, that lives elsewhere.
#pragma once

#include <cstddef>
#include <cstdint>

namespace talweg::training {

struct Page {
  std::size_t rows = 0;
  std::size_t width = 0;
  const double* values = nullptr;
  /// Null if dense. Otherwise row i is entries `starts[i]` to `starts[i + 1]` of `values` and
  /// `indices`.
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

  /// Calls `visit(column, value)` for each entry of a row.
  template <class Visit>
  void for_entries(std::size_t row, Visit visit) const {
    const std::size_t first = start(row);
    const std::size_t end = start(row + 1);
    for (std::size_t k = first; k < end; ++k)
      visit(sparse() ? static_cast<std::size_t>(indices[k]) : k - first, values[k]);
  }

  [[nodiscard]] Page slice(std::size_t first, std::size_t count) const {
    Page part = *this;
    part.rows = count;
    if (sparse()) {
      part.starts += first;
    } else {
      part.values += first * width;
    }
    if (y != nullptr) part.y += first;
    if (weights != nullptr) part.weights += first;
    return part;
  }
};

}  // namespace talweg::training
