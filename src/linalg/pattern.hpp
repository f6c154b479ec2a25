// The distinct places of a sparse matrix's entries.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace talweg::linalg {

/// In order of row and then of column.
struct Pattern {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> columns;
  /// For each entry, the number of its place; or -1, if its row is negative.
  std::vector<std::int32_t> numbers;
};

/// Entry k lies at (rows[k], columns[k]).
[[nodiscard]] Pattern pattern_of(std::span<const std::int32_t> rows,
                                 std::span<const std::int32_t> columns);

}  // namespace talweg::linalg
