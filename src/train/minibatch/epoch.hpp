// One epoch of minibatches over the rows.
#pragma once

#include <cstddef>
#include <functional>

#include "solve/methods/update_rule.hpp"
#include "train/cost/objective.hpp"

namespace talweg::training {

/// The units in which an epoch takes its steps, the penalties in those units, and the steps' size.
struct EpochPlan {
  /// An infinite scale holds that coefficient still.
  Scaling scaling;
  bool intercept = true;
  /// The penalty's gradient is `l2` times the point, plus `slope`. `l1` shrinks after each step.
  Vector l2;
  Vector slope;
  Vector l1;
  /// If not empty, each row's gradient is taken less its value at this point, and `slope` includes
  /// the mean of those. The noise then dies away near the optimum (SVRG: Johnson and Zhang, 2013).
  Vector snapshot;
  /// If it has rows, the update rule works on multiples of them.
  linalg::Matrix whitening;
  /// The gradient is divided by this before the rule sees it, and the step is multiplied.
  double gradient_unit = 1;
  /// The learning rate, given the share of the epoch that is done.
  std::function<double(double)> rate;
  /// The share of the epoch that is done before averaging begins.
  double average_from = 0;
};

/// What the epochs of a run share.
struct Epochs {
  /// Moves `point` to the last iterate, and returns the mean of the iterates. The epoch's `number`
  /// chooses its shuffle.
  Vector run(const EpochPlan& plan, std::size_t number, UpdateRule& rule, Vector& point);

  const Objective& objective;
  std::size_t batch_size;
  RowBuffer buffer;
  Indices order;
};

}  // namespace talweg::training
