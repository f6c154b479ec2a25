// Long series made short enough to draw quickly, with no visible change.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "report/figure/scale.hpp"

namespace talweg::picture {

/// Series up to this long are drawn as they are.
inline constexpr std::size_t longest_series = 6000;

/// What to draw in place of a series. The highest and lowest point in every narrow strip is kept,
/// and so is every point that stands apart. Where points merge into a solid cloud, a second series
/// fills it with strokes.
[[nodiscard]] std::vector<Series> thinned(Series series, const Scale& across, const Scale& up);

/// In rising order, the indices of the least and greatest y in each of `strips` strips of x.
[[nodiscard]] std::vector<std::size_t> extremes_by_strip(std::span<const double> x,
                                                         std::span<const double> y,
                                                         const Scale& across, std::size_t strips);

/// The series at some of its indices.
[[nodiscard]] Series part_of(const Series& series, std::span<const std::size_t> indices);

}  // namespace talweg::picture
