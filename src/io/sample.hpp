// Looking at as many of the next lines as it takes to find a table among them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/input.hpp"
#include "io/layout.hpp"

namespace talweg::io {

struct Sample {
  /// They last until the input is next looked at.
  std::vector<std::string_view> lines;
  bool reaches_end = false;
  std::optional<Layout> layout;
};

/// Consumes nothing.
[[nodiscard]] Sample sample_table(Input& input, const ReadOptions& options);

}  // namespace talweg::io
