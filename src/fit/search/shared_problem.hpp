// Several fits of one model, set up as one problem.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "fit/search/far_rows.hpp"
#include "problem/curve/problem.hpp"
#include "problem/curve/split.hpp"
#include "solve/blocks/joint.hpp"

namespace talweg {

struct SharedProblem {
  std::vector<FitProblem> parts;
  /// The same with the shared parameters fixed, at values that are yet to be set. A part that has
  /// the model of the first has no entry of its own.
  std::map<std::size_t, FitProblem> held_forms;
  /// For each part.
  std::vector<FarRows> far_rows;
  /// For each free slot of a part.
  std::vector<char> shared;
  /// For groups to be worked on side by side; the parts themselves then have one each.
  int threads = 1;

  /// One part with the shared parameters fixed.
  [[nodiscard]] FitProblem given_shared(std::size_t part) const;
  /// The user's start, as a joint point.
  [[nodiscard]] std::vector<double> given_start() const;
  /// Sets the scale of a robust loss in every problem.
  void set_scale(double scale);
};

[[nodiscard]] SharedProblem set_up_shared(const Model& model, std::span<const Group> groups,
                                          const FitOptions& options, bool bring_in_far_rows);

/// Some fits as the block solver sees them. They must outlive it.
class PosedJointly {
 public:
  PosedJointly(std::span<const FitProblem> parts, std::span<const char> shared, int threads);

  [[nodiscard]] blocks::JointProblem problem() const { return {layout, posed_, threads_}; }

  blocks::Layout layout;

 private:
  std::vector<std::unique_ptr<squares::Residuals>> residuals_;
  std::vector<squares::Problem> posed_;
  int threads_;
};

}  // namespace talweg
