// The examples of kernel/examples.hpp, and the quality of a single fit, on the host.
#pragma once

#include <span>
#include <vector>

#include "batch/plan.hpp"

namespace talweg::batch {

/// Of a single fit that ended at these slots. It is NaN if the model cannot be set up there.
[[nodiscard]] FitQuality<double> quality_at(const Plan& plan, const Part& part, std::size_t fit,
                                            std::span<const double> slots, double cost);

struct Example {
  std::vector<double> curve;
  std::vector<double> point;
  FitQuality<double> quality;
};

class Examples {
 public:
  /// Does nothing once it is full.
  void add(const Example& example);
  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] ExampleTable table() const { return {entries_.data(), count_}; }
  /// For a fit that no BlockSolver takes.
  [[nodiscard]] Followed<double> nearest(std::span<const double> curve) const;

 private:
  std::vector<double> entries_;
  int count_ = 0;
  int size_ = 0;
};

}  // namespace talweg::batch
