// The questions that options put to a finished fit: comparisons between groups, and hypotheses.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "problem/curve/finished.hpp"

namespace talweg {

struct PooledFit;

/// The derived quantities that need only one group's values: they read no `name[GROUP]`, directly
/// or through another.
[[nodiscard]] std::vector<Definition> derived_within_groups(const FitOptions& options);

/// Whether there is anything for `answer_questions` to do.
[[nodiscard]] bool has_questions(const FitOptions& options);

/// Adds the other derived quantities, and the tests. `fits` is the one behind the result, or one
/// for each of its groups.
void answer_questions(std::vector<FinishedFit> fits, const FitOptions& options, FitResult& whole);

/// In hypothesis.cpp. The equations that `and` joins. Refuses a text that is no hypothesis.
[[nodiscard]] std::vector<std::string> equations_of(const std::string& hypothesis);

/// In hypothesis.cpp. Appends its test, and any warnings, to the whole.
void test_hypothesis(const PooledFit& fit, const std::string& hypothesis, const FitOptions& options,
                     FitResult& whole);

/// In between_groups.cpp. Adds those derived quantities, with their errors and intervals: to the
/// whole if they are the same for every group, and otherwise to each.
void derive_between_groups(const PooledFit& fit, std::span<const std::string> names,
                           const FitOptions& options, FitResult& whole);

}  // namespace talweg
