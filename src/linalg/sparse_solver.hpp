// Solving A x = b for a sparse A of any shape and rank.
#pragma once

#include <memory>

#include "linalg/sparse_ldlt.hpp"

namespace talweg::linalg {

/// Its matrices have their entries in the same places, once each, by row and then by column. It
/// throws InputError if a factor would not fit in memory.
class SparseSolver {
 public:
  explicit SparseSolver(const Jacobian& matrix);
  SparseSolver(const SparseSolver&) = delete;
  SparseSolver& operator=(const SparseSolver&) = delete;
  ~SparseSolver();

  /// Factors A, whose rows times `rows` and columns times `columns` are of like size. Returns
  /// whether it is square and regular.
  bool factor(const Jacobian& matrix, In rows, In columns);
  /// In those scaled rows and columns: the shortest x that comes nearest.
  void solve(In right_side, Out x);

 private:
  enum class Kind { symmetric, unsymmetric, singular };
  struct Unsymmetric;

  bool factor_symmetric(const Jacobian& matrix);
  bool factor_unsymmetric();
  void factor_singular();

  Kind kind_ = Kind::singular;
  Jacobian scaled_;
  Vector rows_;
  Vector columns_;
  /// The entry across the diagonal from each; empty unless all have one.
  std::vector<std::int32_t> mirrors_;
  Jacobian lower_;
  std::optional<SparseLdlt> symmetric_;
  std::unique_ptr<Unsymmetric> unsymmetric_;
  std::optional<SparseLdlt> augmented_;
};

}  // namespace talweg::linalg
