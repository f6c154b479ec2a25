// Remembering the rows of a finished run, so that `train_more` can go on from it.
#pragma once

#include "train/cost/outcome.hpp"

namespace talweg::training {

/// Empty if the run did not reach a point with a gradient.
[[nodiscard]] TrainMemory memory_of(Objective& objective, const Outcome& outcome);

}  // namespace talweg::training
