// Fitting under constraints and penalties, which Levenberg-Marquardt cannot do by itself.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fit/constraints/conditions.hpp"

namespace talweg {

struct MinimizeOptions;
struct MinimizeResult;

/// One of the Quantities, held at a value.
struct Pin {
  std::size_t quantity;
  double value;
};

struct Restricted {
  /// Its cost includes the penalty.
  squares::Solution solution;
  Standing standing;
  /// Names the textbook rule that was met, or was not.
  std::string message;
};

/// Of two fits under the same restrictions.
[[nodiscard]] bool is_clearly_lower(const squares::Solution& one, const squares::Solution& other);

class Restrictions {
 public:
  /// The quantities must outlive it.
  Restrictions(Quantities& quantities, const FitOptions& options);

  [[nodiscard]] bool empty() const { return conditions_.empty(); }

  /// The best fit, given the best one without restrictions. Its determination respects the active
  /// constraints, and counts the penalty's curvature as knowledge.
  [[nodiscard]] Restricted impose(const FitProblem& problem, const squares::Solution& free) const;

  /// The minimum that a start leads to, with no determination. Unless it is `wary`, it may take
  /// Gauss and Newton's curvature for the true one, and so miss a saddle.
  [[nodiscard]] Restricted solve(const FitProblem& problem, std::span<const double> start,
                                 std::optional<Pin> pin = {}, bool wary = false) const;

 private:
  [[nodiscard]] bool has_quick_curvature(const FitProblem& problem) const;
  [[nodiscard]] MinimizeResult minimize_cost(const FitProblem& problem,
                                             const MinimizeOptions& options, bool wary) const;
  [[nodiscard]] std::vector<std::vector<double>> mirror_images(
      const FitProblem& problem, std::span<const double> point,
      const squares::Solution& nearest) const;

  const Quantities& quantities_;
  const FitOptions& options_;
  Conditions conditions_;
};

}  // namespace talweg
