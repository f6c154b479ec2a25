// What a training method returns, and how it reports on the way.
#pragma once

#include <string>
#include <vector>

#include "train/cost/objective.hpp"

namespace talweg::training {

struct Outcome {
  Status status = Status::iteration_limit;
  std::string message;
  Vector point;
  /// At the point; its derivatives may be those of one within the tolerance of it.
  Evaluation at;
  std::size_t iterations = 0;
  std::size_t batch_size = 0;
  /// If the status is `unbounded`: a direction in which the objective falls for ever.
  Vector escape;
  /// Whether that direction puts every row on its own side.
  bool complete = false;
};

/// Keeps the learning curve, and tells the user's callback.
class Monitor {
 public:
  /// `held_out` may be null.
  Monitor(const TrainOptions& options, Objective* held_out, std::size_t rows)
      : options_(options), held_out_(held_out), rows_(rows) {}

  void use_loss(const LossShape& loss);
  /// Throws Interrupted if the callback says to stop.
  void record(In point, double value, double rate = unknown);

  std::vector<TrainStep> history;

 private:
  const TrainOptions& options_;
  Objective* held_out_;
  std::size_t rows_;
};

}  // namespace talweg::training
