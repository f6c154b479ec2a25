// L D L' of a sparse symmetric matrix that may be indefinite or singular, with its inertia.
#pragma once

#include "linalg/elimination.hpp"
#include "linalg/front.hpp"

namespace talweg::linalg {

/// Its matrices have their entries in the places that the plan was made for.
class SparseLdlt {
 public:
  explicit SparseLdlt(Elimination plan) : plan_(std::move(plan)) {}

  /// Nothing if the matrix is not finite, if too few pivots can be found, or on Ctrl-C. `scales`,
  /// if they are known, bring the largest entry of each row and column near to 1.
  [[nodiscard]] std::optional<Inertia> factor(const Jacobian& symmetric, In scales = {});
  /// Makes later factors more accurate and slower. Returns false if they are at their best.
  bool raise_threshold();

  /// x = inverse(A) x. A pivot that is zero is passed over.
  void solve(Out x);
  /// The same with iterative refinement. Returns the backward error, relative to the matrix. It
  /// stops early if that is down to `enough`.
  double solve_refined(const Jacobian& symmetric, Out x, double enough = 0);

 private:
  /// A front, by its offsets into the arrays below.
  struct Stored {
    std::size_t values = 0;
    std::size_t variables = 0;
    std::size_t inverse = 0;
    std::size_t size = 0;
    std::size_t stride = 0;
    std::size_t pivots = 0;
  };
  /// The Schur complement that a front leaves for its parent, or the sum of several.
  struct Complement {
    std::int32_t parent;
    /// Where its packed lower triangle begins in `stack_`.
    std::size_t values;
    /// The rows that the plan gave it, among the parent's. Empty for a sum, which has them all.
    std::span<const std::int32_t> targets;
    /// Before those come so many pivots that the front could not take, from here in `variables_`.
    std::size_t delayed = 0;
    std::size_t variables = 0;
  };

  void equilibrate(const Jacobian& symmetric);
  std::optional<Inertia> factor_fronts(const Jacobian& symmetric, double threshold);
  Front begin_front(std::span<const std::int32_t> own, std::size_t pivots,
                    std::span<const Complement> children);
  void add_complements(std::span<const Complement> children, std::size_t delayed,
                       const Front& front);
  void keep_complement(const Front& front, Complement complement);
  [[nodiscard]] std::span<const std::int32_t> variables_of(std::size_t supernode) const;
  [[nodiscard]] Front view(const Stored& front);

  Elimination plan_;
  /// Low, as in Ipopt: refinement makes up for it more cheaply than delayed pivots do.
  double threshold_ = 1e-6;
  Vector scales_;
  std::vector<Stored> fronts_;
  Vector values_;
  Vector inverse_;
  std::vector<std::int32_t> variables_;

  std::vector<Complement> waiting_;
  Vector stack_;
  std::size_t stack_end_ = 0;
  std::vector<std::size_t> targets_;
  Vector room_;
  Vector right_side_;
  Vector residual_;
};

/// out = A v, where each entry stands for its mirror image too.
void symmetric_times(const Jacobian& symmetric, In v, Out out);

}  // namespace talweg::linalg
