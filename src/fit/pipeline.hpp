// One fit, from its set-up to its result. Single, shared and chunked fits all take this path.
#pragma once

#include <functional>
#include <string>

#include "fit/search/search.hpp"
#include "problem/curve/finished.hpp"
#include "problem/noise/scatter.hpp"

namespace talweg {

/// Where the blocks of a fit come from. See problem/curve/joint.hpp.
struct BlockSource {
  std::size_t count = 1;
  SetUpBlock set_up;
  /// For messages, if there are several.
  std::function<std::string(std::size_t block)> name;
  OnMisfit on_misfit = OnMisfit::search;
  /// For one block under least squares: the noise of its rows, if that is not white.
  const RowNoise* noise = nullptr;
  /// Is given the blocks and their solution at the end, unless it is null.
  FinishedFit* finished = nullptr;
};

/// With `options.share`, the result has one of `groups` for each block. Without it there must be
/// one.
[[nodiscard]] FitResult fit_blocks(const BlockSource& source, const FitOptions& options);

}  // namespace talweg
