// The distinct places of a sparse matrix's entries.
#include "linalg/pattern.hpp"

#include <algorithm>

#include "linalg/buckets.hpp"

namespace talweg::linalg {

Pattern pattern_of(std::span<const std::int32_t> rows, std::span<const std::int32_t> columns) {
  Pattern pattern = {.numbers = std::vector<std::int32_t>(rows.size(), -1)};
  if (rows.empty()) return pattern;
  pattern.rows.reserve(rows.size());
  pattern.columns.reserve(rows.size());
  const std::int32_t height = std::ranges::max(rows) + 1;
  const Buckets by_row(height + 1, rows.size(), [&](std::size_t k) { return rows[k] + 1; });
  std::vector<std::int32_t> number_of(std::ranges::max(columns) + 1, -1);
  for (std::int32_t row = 0; row < height; ++row) {
    const auto first = static_cast<std::int32_t>(pattern.columns.size());
    for (const std::int32_t entry : by_row[row + 1]) {
      if (number_of[columns[entry]] >= first) continue;
      number_of[columns[entry]] = first;
      pattern.columns.push_back(columns[entry]);
    }
    std::sort(pattern.columns.begin() + first, pattern.columns.end());
    for (auto k = first; k < std::ssize(pattern.columns); ++k) number_of[pattern.columns[k]] = k;
    for (const std::int32_t entry : by_row[row + 1])
      pattern.numbers[entry] = number_of[columns[entry]];
    pattern.rows.resize(pattern.columns.size(), row);
  }
  return pattern;
}

}  // namespace talweg::linalg
