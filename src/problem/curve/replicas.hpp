// New data about a fitted curve, under any kind of noise, for the bootstrap.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/curve/events.hpp"
#include "problem/curve/joint.hpp"
#include "problem/noise/resampling.hpp"

namespace talweg {

/// Threads may share it. The blocks must outlive it and its replicas.
class Replicas {
 public:
  Replicas(const JointProblem& joint, std::span<const double> point, const Dispersion& scatter);

  /// A view of each block, for one thread, with new responses, new x or new events.
  [[nodiscard]] std::vector<FitProblem> draw(Random& random) const;

 private:
  /// What the fit takes for the truth behind a block's rows.
  struct Truth {
    std::vector<double> x;
    std::vector<double> curve;
    std::optional<EventSource> events;
  };

  void draw_rows(const Truth& truth, Random& random, FitProblem& block) const;

  const JointProblem& joint_;
  double deviation_;
  std::vector<Truth> truths_;
  std::optional<Resampler> resampler_;
};

}  // namespace talweg
