// What a training run found, in the user's units and words.
#pragma once

#include "train/cost/outcome.hpp"
#include "train/newton/dependence.hpp"
#include "train/rows/dataset.hpp"

namespace talweg::training {

/// Fills in the model, the parameters with their errors, the verdict and the warnings.
void describe(const Objective& objective, const Outcome& outcome,
              const std::vector<Dependence>& dependences, const TrainOptions& options,
              TrainResult& result);

}  // namespace talweg::training
