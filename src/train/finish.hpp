// What is made of a finished run: its description, and its memory of the rows.
#pragma once

#include <vector>

#include "train/cost/outcome.hpp"
#include "train/newton/factor.hpp"

namespace talweg::training {

/// Fills in the model, the parameters with their errors, the verdict and the warnings.
void describe(const Objective& objective, const Outcome& outcome,
              const std::vector<Dependence>& dependences, TrainResult& result);

/// What `train_more` needs to go on from a run. Empty if that reached no point with a gradient.
[[nodiscard]] TrainMemory memory_of(Objective& objective, const Outcome& outcome);

}  // namespace talweg::training
