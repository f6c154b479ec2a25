// Learning from a run of lines what each column holds, and how its numbers are written.
#pragma once

#include "io/row_parser.hpp"
#include "io/runs.hpp"

namespace talweg::io {

struct Survey {
  RowStyle style;
  /// Some column has numbers such as 1,234, and nothing yet shows how to read them.
  bool undecided = false;
  /// Every number is whole, so commas between them might be decimal marks.
  bool only_whole = true;
};

[[nodiscard]] Survey survey_columns(Lines lines, const Run& run, const ReadOptions& options);

}  // namespace talweg::io
