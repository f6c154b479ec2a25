// Shared fits under constraints and penalties, which hold in every group.
#pragma once

#include <span>
#include <vector>

#include "fit/constraints/conditions.hpp"
#include "fit/search/shared_problem.hpp"

namespace talweg {

struct JointlyRestricted {
  /// The cost of the whole includes the penalty, and that of a part does not.
  blocks::JointSolution solution;
  /// For each part.
  std::vector<Standing> standings;
};

class SharedRestrictions {
 public:
  /// Its arguments must outlive it.
  SharedRestrictions(const SharedProblem& problem, Quantities& quantities,
                     const FitOptions& options);

  [[nodiscard]] bool empty() const { return conditions_.empty(); }

  /// The best fit, given the best one without restrictions.
  [[nodiscard]] JointlyRestricted impose(blocks::JointSolution free) const;

  /// The minimum that a joint point leads to, for the problem's parts or for altered views of them.
  [[nodiscard]] JointlyRestricted solve(std::span<const FitProblem> parts,
                                        std::span<const double> start, int threads) const;

 private:
  [[nodiscard]] std::vector<double> restricted_apart(const blocks::JointSolution& free) const;
  void determine(std::span<const FitProblem> parts, JointlyRestricted& found) const;

  const SharedProblem& problem_;
  const FitOptions& options_;
  Conditions conditions_;
  /// For each relation: whether it reads only shared parameters.
  std::vector<char> common_;
};

}  // namespace talweg
