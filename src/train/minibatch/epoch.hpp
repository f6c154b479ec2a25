// One epoch of minibatches over the rows.
#pragma once

#include <cstdint>
#include <functional>

#include "solve/methods/update_rule.hpp"
#include "train/cost/objective.hpp"

namespace talweg::training {

/// The units in which an epoch takes its steps, and the penalties in those units.
struct Frame {
  /// An infinite scale holds that coefficient still.
  Scaling scaling;
  bool intercept = true;
  /// The penalty's gradient is `l2` times the point, plus `slope`. `l1` shrinks after each step.
  Vector l2;
  Vector slope;
  Vector l1;
  /// If not empty, each row's gradient is taken less its value at this point, and `slope` includes
  /// the mean of those. The noise then dies away near the optimum (Johnson and Zhang, 2013).
  Vector anchor;
  /// If it has rows, the update rule works on multiples of them.
  linalg::Matrix whitening;
  /// The gradient is divided by this before the rule sees it, and the step is multiplied.
  double gradient_unit = 1;
};

struct EpochPlan {
  LossShape loss;
  Method method = Method::sgd;
  std::size_t batch_size = 1;
  /// Whether a short last batch counts as much as the others.
  bool full_last_batch = true;
  bool shuffle = true;
  std::uint64_t seed = 0;
  std::size_t number = 0;
  /// The learning rate, given the share of the epoch that is done.
  std::function<double(double)> rate;
  /// The share of the epoch that is done before averaging begins.
  double average_from = 0;
};

/// Holds the memory that epochs share.
class Epochs {
 public:
  /// `window_bytes` is how much of a store on disk is shuffled together.
  Epochs(const Store& store, double mean_weight, std::size_t window_bytes)
      : store_(store), mean_weight_(mean_weight), window_bytes_(window_bytes) {}

  /// Moves `point` to the last iterate, and returns the mean of the iterates.
  Vector run(const Frame& frame, const EpochPlan& plan, UpdateRule& rule, Vector& point);

 private:
  [[nodiscard]] std::vector<Pages> windows(const EpochPlan& plan) const;

  const Store& store_;
  double mean_weight_;
  std::size_t window_bytes_;
  RowBuffer buffer_;
  std::vector<std::size_t> order_;
};

}  // namespace talweg::training
