// Fitting under constraints and penalties, which Levenberg-Marquardt cannot do by itself.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fit/objective/relation.hpp"
#include "fit/quantities.hpp"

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
  double penalty = 0;
  std::vector<FitConstraint> constraints;
};

class Restrictions {
 public:
  /// The quantities must outlive it.
  Restrictions(Quantities& quantities, const FitOptions& options);

  [[nodiscard]] bool empty() const { return relations_.empty() && penalty_ == Graph::zero; }

  /// The best fit, given the best one without restrictions. Its determination respects the active
  /// constraints, and counts the penalty's curvature as knowledge.
  [[nodiscard]] Restricted impose(const FitProblem& problem, const squares::Solution& free) const;

  /// The minimum that a start leads to, with no determination.
  [[nodiscard]] Restricted solve(const FitProblem& problem, std::span<const double> start,
                                 std::optional<Pin> pin = {}) const;

 private:
  [[nodiscard]] MinimizeResult minimize_cost(const FitProblem& problem,
                                             const MinimizeOptions& options) const;
  [[nodiscard]] Expansion terms_at(const FitProblem& problem, std::span<const double> point) const;
  [[nodiscard]] bool strictly_met(const Expansion& terms) const;
  [[nodiscard]] std::vector<std::vector<double>> mirror_images(
      const FitProblem& problem, std::span<const double> point,
      const squares::Solution& nearest) const;
  void determine(const FitProblem& problem, Restricted& restricted) const;

  const Quantities& quantities_;
  const FitOptions& options_;
  std::vector<Relation> relations_;
  NodeId penalty_ = Graph::zero;
  /// Each relation's difference, and then the penalty.
  Program terms_;
};

}  // namespace talweg
