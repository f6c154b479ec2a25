// QR factors that are already triangular: adding rows to one, solving with it, and judging its
// rank.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace talweg::linalg {

/// The triangular factor of the rows that have been added to it.
class TriangularFactor {
 public:
  explicit TriangularFactor(std::size_t size) : size_(size), entries_(size * size) {}
  /// From a packed triangle, and back.
  TriangularFactor(std::span<const double> triangle, std::size_t size);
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

// The next two take the packed factor of [J r]. Columns are scaled to unit length and pivoted, so
// rank does not depend on units; those within `resolution` of depending on others are held still.

/// The `solve` of a linear model (kernel/lm.hpp).
double solve_with_factor(std::span<const double> factor, std::span<const double> penalty,
                         double resolution, std::span<double> step);

/// Of the columns that are not `held`: writes the inverse of the independent part and a basis of
/// the null space, both by columns, and returns the rank.
std::size_t invert_factor(std::span<const double> factor, std::span<const char> held,
                          double resolution, std::vector<double>& inverse,
                          std::vector<double>& null_space);

}  // namespace talweg::linalg
