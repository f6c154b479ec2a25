// Noise that depends on the fit: sigma or weights that are a formula of the fitted value, and a
// scatter of y that is estimated beside known errors in x.
#pragma once

#include <span>
#include <vector>

#include "fit/search/local.hpp"

namespace talweg {

/// Iteratively reweighted least squares. The caller fits again after each revision.
class Reweighting {
 public:
  /// `blocks` are those of the joint problem.
  Reweighting(const JointProblem& joint, std::span<FitProblem> blocks, const FitOptions& options);

  /// Whether the noise of any block is revised.
  [[nodiscard]] static bool is_needed(std::span<const FitProblem> blocks,
                                      const FitOptions& options);

  /// Brings the blocks' noise towards that of a fit, and returns true. Returns false once the two
  /// agree, or if they never will, which the status then says. Refuses a formula that gives no
  /// usable noise at the end.
  [[nodiscard]] bool revise(Found& found);

 private:
  [[nodiscard]] std::vector<double> noise_wanted(std::span<const double> point);
  [[nodiscard]] double sigma_x_factor_wanted(std::span<const double> point) const;
  [[nodiscard]] double measure_changes(std::span<const double> wanted);
  void rescale_robust_loss(std::span<const double> point);

  const JointProblem& joint_;
  std::span<FitProblem> blocks_;
  bool estimates_scale_;
  /// Each number that is revised, and the relative change that the last round asked of it.
  std::vector<double*> revised_;
  std::vector<double> changes_;
  double relaxation_ = 1;
  double last_change_ = infinity;
  int rounds_ = 0;
  /// Of the first row at which the formula was not usable in this round.
  std::string refusal_;
};

}  // namespace talweg
