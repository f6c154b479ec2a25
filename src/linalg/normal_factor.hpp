// The factor of J'W²J plus a diagonal, for a sparse J. The order of elimination takes first the
// variables that few rows share, so what remains for the others is their Schur complement.
#pragma once

#include "linalg/buckets.hpp"
#include "linalg/pattern.hpp"
#include "linalg/sparse_ldlt.hpp"

namespace talweg::linalg {

class NormalFactor {
 public:
  /// Forms the matrix, and plans its factor if the entries lie in new places. Returns false if the
  /// factor would cost more than conjugate gradients usually do.
  bool form(const Jacobian& jacobian, In weights);
  /// Adds `shifts` to the diagonal, and holds the variables for which they are negative. Returns
  /// whether the result is positive definite.
  bool factor(In shifts);
  void solve(In right_side, Out solution);

 private:
  [[nodiscard]] bool has_places_of(const Jacobian& jacobian) const;
  void plan(const Jacobian& jacobian);

  Pattern pattern_;
  /// The entries of W J, in the pattern's places.
  Vector weighted_;
  /// Where each row ends among those; 0 for a dense one.
  std::vector<std::int32_t> row_ends_;
  /// Where each dense row begins and ends.
  std::vector<std::pair<std::size_t, std::size_t>> dense_rows_;
  Buckets by_column_;
  /// The lower triangle by columns, each of which begins on the diagonal. A dense row of J would
  /// fill it, and so borders it instead, with -1 on the diagonal.
  Jacobian matrix_;
  Vector unshifted_;
  std::optional<SparseLdlt> factor_;
  Vector work_;
};

}  // namespace talweg::linalg
