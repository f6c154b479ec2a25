// Starts for a batch that was given none. A few curves get the full search, and each of the others
// starts from the solution of the one that it most resembles. Its fit is then kept only if nothing
// suggests that the search would do better.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "batch/plan.hpp"
#include "eval/evaluator.hpp"

namespace talweg::batch {

struct FitQuality {
  /// The cost of a degree of freedom.
  double variance = unknown;
  /// The share of the curve's own variation that is left in the residuals.
  double unexplained = unknown;
  /// The mean square of the differences between neighbouring residuals, over twice that of the
  /// residuals themselves: about 1 for noise, and less where they have structure.
  double roughness = unknown;
  /// The square of the weakest term of the model, in variances.
  double weakest_term = unknown;
  double rows = 0;

  /// Whether every term is stronger than those that can be fitted to noise.
  [[nodiscard]] bool is_significant() const;
  /// Whether the fit is about as good as its example's.
  [[nodiscard]] bool matches(const FitQuality& example) const;
};

/// From a result's own statistics, for a model that no Inspector can take.
[[nodiscard]] FitQuality quality_of(const Plan& plan, const FitResult& single);

/// Computes the residuals, weighted and not, and each weighted term that has a height and a shape.
[[nodiscard]] Program compile_inspection(const Plan& plan);

/// For one thread.
class Inspector {
 public:
  Inspector(const Plan& plan, const Program& inspection);

  /// Of the fit at `place` in a block, whose free parameters end at `point`.
  [[nodiscard]] FitQuality inspect(const FitBlock& block, std::size_t place,
                                   std::span<const double> point);

 private:
  const Plan& plan_;
  Evaluator evaluator_;
  std::vector<std::vector<double>> storage_;
  std::vector<double> slots_;
  std::vector<double> rows_;
  std::vector<double*> outputs_;
};

class Examples {
 public:
  static constexpr std::size_t capacity = 8;

  struct Example {
    std::vector<double> point;
    FitQuality quality;

    /// Whether a fit that began here and ended at `end` may be a worse or mirrored form of what the
    /// search would find: it has met a new bound, or a width or the like has turned negative.
    [[nodiscard]] bool has_misled(const BlockTask& task, std::span<const double> end) const;
  };

  void add(std::span<const double> curve, Example example);
  [[nodiscard]] std::size_t size() const { return examples_.size(); }
  /// The one whose curve correlates best with this.
  [[nodiscard]] const Example& nearest(std::span<const double> curve) const;

 private:
  std::vector<Example> examples_;
  /// For each point, the examples' curves, centred and scaled to unit length.
  std::vector<std::array<double, capacity>> shapes_;
};

}  // namespace talweg::batch
