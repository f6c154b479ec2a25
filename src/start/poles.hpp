// Models with a divisor that can pass through zero among the rows. No descent carries such a pole
// across a row, so each gap between rows holds a minimum of its own.
#pragma once

#include <vector>

#include "start/trials.hpp"

namespace talweg::start {

/// The quotients, powers and tangents in the curve that have poles which the parameters move.
[[nodiscard]] std::vector<NodeId> movable_poles(const PreparedModel& model);

/// Whether a minimum has a misfit, or one of the kind that a misplaced pole leaves: too narrow to
/// show structure.
[[nodiscard]] bool may_miss_a_pole(const Candidate& minimum, Trials& trials);

/// The point after a descent without the few most extreme rows, which a pole beside them can then
/// cross.
[[nodiscard]] Candidate past_extreme_rows(const FitProblem& sample, Candidate point);

/// Levy's linearization (1959): each residual is multiplied by the divisors. That leaves no poles,
/// and a minimum near the lowest of the sample, which must outlive it.
[[nodiscard]] FitProblem cleared_of_poles(const FitProblem& sample,
                                          const std::vector<NodeId>& poles);

}  // namespace talweg::start
