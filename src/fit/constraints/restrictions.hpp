// Fitting under constraints and penalties, which Levenberg-Marquardt cannot do by itself.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fit/constraints/conditions.hpp"
#include "problem/curve/joint.hpp"

namespace talweg {

struct MinimizeOptions;
struct MinimizeResult;

/// One of the Quantities, held at a value.
struct Pin {
  std::size_t quantity;
  double value;
  /// Whether the value is that of its entry in `Quantities::logarithms`.
  bool logarithmic = false;
};

struct Restricted {
  /// Its cost includes the penalty.
  squares::Solution solution;
  /// For each block.
  std::vector<ConditionState> states;
  /// Names the textbook rule that was met, or was not.
  std::string message;
};

/// Lets the conditions of every block read some own values of particular blocks. The joint problem
/// is then a wider one, in which each of those values is a further shared parameter.
struct Coupling {
  struct Link {
    std::size_t block;
    std::size_t slot;
    /// The norm of that parameter's column of the block's Jacobian.
    double norm = 1;
  };

  /// The blocks at their true width.
  std::span<const FitProblem> blocks;
  /// For each parameter beyond that width.
  std::span<const Link> links;
  /// A factor on each block's cost; or empty.
  std::span<const double> weights;

  [[nodiscard]] double weight(std::size_t block) const {
    return weights.empty() ? 1 : weights[block];
  }
  /// Moves the entries of a block's gradient from its linked slots to their shared parameters.
  void redirect(std::size_t block, std::span<double> gradient) const;
};

/// In multipliers.cpp. The minimum that a start leads to, for several blocks, with its
/// determination. The coupling's blocks are by default those of the joint problem.
[[nodiscard]] Restricted solve_by_multipliers(const JointProblem& joint,
                                              const Conditions& conditions,
                                              std::span<const double> start,
                                              const FitOptions& options, Coupling coupling = {});

/// Constraints hold in every block.
class Restrictions {
 public:
  /// The quantities must outlive it.
  Restrictions(const JointProblem& joint, Quantities& quantities, const FitOptions& options);

  [[nodiscard]] bool empty() const { return conditions_.empty(); }
  [[nodiscard]] bool leave_alone(std::span<const double> slots) const {
    return empty() || conditions_.leave_alone(slots);
  }

  /// The best fit, given the best one without restrictions. Its determination respects the active
  /// constraints, and counts the penalty's curvature as knowledge.
  [[nodiscard]] Restricted impose(const JointProblem& joint, const squares::Solution& free) const;

  /// The minimum that a start leads to. With several blocks, only a shared parameter can be pinned.
  [[nodiscard]] Restricted solve(const JointProblem& joint, std::span<const double> start,
                                 std::optional<Pin> pin = {}) const;

 private:
  /// Unless it is `wary`, it may take Gauss and Newton's curvature for the true one, and so miss a
  /// saddle.
  [[nodiscard]] Restricted solve_single(const FitProblem& problem, std::span<const double> start,
                                        std::optional<Pin> pin, bool wary) const;
  [[nodiscard]] std::vector<double> restricted_apart(const JointProblem& joint,
                                                     const squares::Solution& free) const;
  [[nodiscard]] bool has_run_off(const JointProblem& joint, const Restricted& found,
                                 const squares::Solution& free) const;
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
