// The minimum of a function of one number, from its values alone.
#pragma once

#include <functional>

#include "solve/task/task.hpp"

namespace talweg::descent {

struct ScalarSettings {
  /// The answer is within `absolute` + `relative` |x|. By default the first is a tiny share of the
  /// first interval, and the second is as fine as the values of a parabola can show.
  std::optional<double> absolute;
  double relative = 1.5e-8;
  std::size_t max_iterations = 500;
};

using ScalarFunction = std::function<double(double)>;

/// `points` are the ends of a range, which are never evaluated, if `bounded`. Otherwise they are
/// two from which to go downhill, or three of which the middle one is lowest. It is `converged`
/// only between higher values, or against an end.
[[nodiscard]] Outcome minimize_scalar(const ScalarFunction& function, In points, bool bounded,
                                      const ScalarSettings& settings, Progress& progress);

}  // namespace talweg::descent
