// Warm starts for a batch that was given none. A few curves, the examples, get the full search, and
// each of the others starts from the solution of the one that it most resembles. Its fit is kept
// only if nothing suggests that the search would do better.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "batch/plan.hpp"
#include "eval/evaluator.hpp"

namespace talweg::batch {

struct FitQuality {
  double rows = 0;
  /// The cost of a degree of freedom.
  double variance = unknown;
  /// 1 - R².
  double unexplained = unknown;
  /// The sum of squares of the model's weakest term, in variances.
  double weakest_term = unknown;
  /// Half of the Durbin-Watson statistic: about 1 for noise, and less for residuals with structure.
  double roughness = unknown;

  /// Whether every term is stronger than those that can be fitted to noise.
  [[nodiscard]] bool is_significant() const;
};

/// From a result's own statistics, for a model that no BlockSolver takes.
[[nodiscard]] FitQuality quality_of(const Plan& plan, const FitResult& single);

/// Its columns are the residuals, weighted and not, and each weighted term that has a height.
[[nodiscard]] Program compile_inspection(const Plan& plan);

/// Measures the fits that a BlockSolver made. For one thread.
class Inspector {
 public:
  Inspector(const Plan& plan, const Program& inspection) : plan_(plan), evaluator_(inspection) {}

  [[nodiscard]] FitQuality inspect(std::span<const double* const> columns, std::size_t points,
                                   std::span<const double> slots);

 private:
  const Plan& plan_;
  Evaluator evaluator_;
  std::vector<double*> outputs_ =
      std::vector<double*>(2 + std::ranges::count(plan_.task.linearity, Linearity::height));
  std::vector<double> room_;
};

struct Example {
  std::vector<double> curve;
  std::vector<double> slots;
  FitQuality quality;

  /// Whether a fit that began here, and ended at `end` with the quality `found`, may be kept.
  [[nodiscard]] bool accepts(const BlockTask& task, std::span<const double> end,
                             const FitQuality& found) const;
};

class Examples {
 public:
  static constexpr std::size_t capacity = 8;

  /// Does nothing once it is full.
  void add(Example example);
  [[nodiscard]] bool empty() const { return examples_.empty(); }
  /// The one whose curve correlates best with this.
  [[nodiscard]] const Example& nearest(std::span<const double> curve) const;

 private:
  std::vector<Example> examples_;
  /// For each point, the examples' curves, centred and scaled to unit length.
  std::vector<std::array<double, capacity>> shapes_;
};

}  // namespace talweg::batch
