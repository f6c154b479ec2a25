// What a training method finds, and how it reports on the way.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "train/cost/objective.hpp"

namespace talweg::training {

/// A method keeps its best point here as it goes, so that the point outlasts an interruption.
struct Outcome {
  Status status = Status::iteration_limit;
  /// Empty for the status's usual one.
  std::string message;
  Vector point;
  /// At the point; its derivatives may be those of one within the tolerance of it.
  Evaluation at;
  std::size_t iterations = 0;
  std::size_t batch_size = 0;
  /// If the status is `unbounded`: a direction in which the objective falls for ever.
  Vector recession;
  /// Whether that direction puts every row on its own side.
  bool complete_separation = false;
};

/// Keeps the learning curve, and tells the user's callback.
struct Monitor {
  /// Returns the loss on the held-out rows. Throws Interrupted if the callback says to stop.
  double record(In point, double value, double rate = unknown) {
    double loss = unknown;
    if (held_out != nullptr) {
      held_out->loss = trained.loss;
      loss = held_out->evaluate(held_out->all, point, Detail::value).means.loss;
    }
    history.push_back({history.size(), value, loss, rate});
    const auto& callback = trained.options.callback;
    const std::size_t rows = trained.store.rows();
    if (callback && !callback({rows, rows, history.back()})) throw Interrupted();
    return loss;
  }

  const Objective& trained;
  Objective* held_out = nullptr;
  std::vector<TrainStep> history;
};

}  // namespace talweg::training
