// A fit's constraints and its penalty, as functions of its slots.
#pragma once

#include <span>
#include <vector>

#include "expr/relation.hpp"
#include "problem/curve/quantities.hpp"

namespace talweg {

/// What the conditions come to at the answer.
struct ConditionState {
  double penalty = 0;
  std::vector<FitConstraint> constraints;
  /// The gradient of each row's constraint that is active, in turn.
  std::vector<double> row_normals;
};

class Conditions {
 public:
  /// Their nodes go into the graph of the quantities. For one of several `blocks` of a fit,
  /// `shared` marks the slots that all have in common; a penalty on those alone is divided among
  /// the blocks.
  Conditions(Quantities& quantities, const FitOptions& options, std::span<const char> shared,
             std::size_t blocks);

  [[nodiscard]] bool empty() const {
    return relations.empty() && row_relations.empty() && !has_penalty();
  }
  [[nodiscard]] bool has_penalty() const { return penalty != Graph::zero; }

  /// Each relation's difference, and then the penalty.
  [[nodiscard]] Expansion at(std::span<const double> slots) const;
  /// The penalty's Hessian; empty if there is no penalty.
  [[nodiscard]] std::vector<double> curvature_at(std::span<const double> slots) const;
  /// Whether they leave a minimum where it is: there is no penalty, and every relation has slack.
  [[nodiscard]] bool leave_alone(std::span<const double> slots) const;
  /// With no penalty, and no constraint active.
  [[nodiscard]] ConditionState slack() const;
  /// The gradient of each constraint that is active, in turn.
  [[nodiscard]] std::vector<double> normals_at(std::span<const double> slots,
                                               const ConditionState& state) const;

  std::vector<Relation> relations;
  /// Those that hold in each row. In a state they follow the others.
  std::vector<Relation> row_relations;
  NodeId penalty = Graph::zero;

 private:
  std::size_t free_count_;
  Program terms_;
  Program penalty_gradient_;
};

/// Of several blocks: the sum of their penalties, and each constraint active if it is in any.
[[nodiscard]] ConditionState combined(std::span<const ConditionState> states);

/// Adds the penalty to the objective, lists the constraints, and warns of those that press.
void note_conditions(const ConditionState& state, FitResult& result);

/// What an inequality holds at its limit is not known exactly: it could lie on the allowed side.
void drop_errors_at_limits(FitResult& result);

}  // namespace talweg
