// The plan of a sparse symmetric factorization, which depends on the places of the entries alone.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "linalg/jacobian.hpp"

namespace talweg::linalg {

/// No factor with more entries is formed. It takes 2 GB.
inline constexpr std::size_t most_factor_entries = 250'000'000;

struct Elimination {
  /// Neighbouring pivots that share their rows. Children come before their parent.
  struct Supernode {
    std::int32_t pivots = 0;
    std::int32_t parent = -1;
    /// Whether its children's Schur complements are so many that they are summed as they come.
    bool sums_children = false;
    /// Where its part of `variables`, and of `entries`, ends.
    std::size_t variables_end = 0;
    std::size_t entries_end = 0;
  };
  /// Which of the matrix's values goes to which row and column of its supernode.
  struct Entry {
    std::int32_t source;
    std::int32_t row;
    std::int32_t column;
  };

  std::vector<Supernode> supernodes;
  /// Those of each supernode in order of elimination: its pivots, and then the rest of its rows.
  std::vector<std::int32_t> variables;
  /// For each of those that is not a pivot, its row in the parent.
  std::vector<std::int32_t> targets;
  std::vector<Entry> entries;
  std::size_t factor_entries = 0;
  /// Multiplications and additions, in one factorization.
  double operations = 0;
};

/// Each entry stands for its mirror image too. Nothing, if the factor would have over
/// `most_factor_entries` or take over `most_operations`.
[[nodiscard]] std::optional<Elimination> plan_elimination(const Jacobian& symmetric,
                                                          double most_operations);

}  // namespace talweg::linalg
