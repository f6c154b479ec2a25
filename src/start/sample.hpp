// The rows on which starts are sought.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg::start {

inline constexpr std::size_t smallest_sample = 512;

/// The rows, in order, that no sample should lack: its sharpest features, and the ends of each
/// predictor. None if the problem is too short to be sampled.
[[nodiscard]] std::vector<std::size_t> find_key_rows(const FitProblem& problem);

/// Draws samples of a problem, which must outlive it and them. A callback comes back with its
/// linear parameters marked, and gives NaN where it would throw a logic or runtime error.
class Sampler {
 public:
  explicit Sampler(const FitProblem& problem);

  /// About `wanted` rows in the order of the first predictor; or all of them as they are, if a
  /// row's value depends on the others.
  [[nodiscard]] FitProblem draw(std::size_t wanted) const;

 private:
  FitProblem whole_;
  std::vector<std::size_t> key_rows_;
  bool divisible_ = false;
};

/// A view in which no row weighs more than the median one; or nothing, if none weighs much more.
[[nodiscard]] std::optional<FitProblem> with_capped_weights(const FitProblem& sample);

/// Makes a view into a problem of least squares that `point` fits exactly. Returns false if the
/// curve is not finite there.
[[nodiscard]] bool take_curve_as_response(FitProblem& view, std::span<const double> point);

}  // namespace talweg::start
