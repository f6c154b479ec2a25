// Finding the separator, and the lines that look most like a table.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "talweg/read.hpp"

namespace talweg::io {

using Lines = std::span<const std::string_view>;

/// Lines of one shape, with nothing between them but empty lines and comments.
struct Run {
  char separator = ',';
  std::size_t first = 0;
  std::size_t end = 0;
  /// About how many numbers it holds, with less credit for those that look like settings.
  double weight = 0;
};

/// Tries each separator, and returns the heaviest run; the earliest among equals.
[[nodiscard]] std::optional<Run> heaviest_run(Lines lines, const ReadOptions& options);

}  // namespace talweg::io
