// The weighted columns [J r] of a model that is called, kept whole so that secants can correct
// them.
#include "solve/squares/stored_table.hpp"

#include <algorithm>

#include "linalg/vectors.hpp"

namespace talweg::squares {

void StoredTable::fold(std::span<const double> point, Fold kind, std::span<double> triangle) {
  point_.assign(point.begin(), point.end());
  fold_stored(kind, entries_.data(), rows_, point.size() + 1, 1, rows_, triangle);
}

// What J failed to predict is shared among the columns by how far each moved the residuals, which
// no change of units alters.
void StoredTable::move_by_secant(std::span<const double> point, std::span<const double> residuals) {
  const std::size_t size = point.size();
  const std::span<double> surprise = column(size);
  linalg::subtract(residuals, surprise, surprise);
  std::vector<double> shares(size);
  double total = 0;
  for (std::size_t k = 0; k < size; ++k) {
    const double step = point[k] - point_[k];
    linalg::move_along(surprise, -step, column(k), surprise);
    shares[k] = linalg::dot(column(k), column(k)) * step;
    total += shares[k] * step;
  }
  for (std::size_t k = 0; k < size && total > 0; ++k)
    linalg::move_along(column(k), shares[k] / total, surprise, column(k));
  std::ranges::copy(residuals, surprise.begin());
}

}  // namespace talweg::squares
