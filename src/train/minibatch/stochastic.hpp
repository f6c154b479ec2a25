// Training by minibatches: the epochs, their rates, and when to stop.
#pragma once

#include "train/cost/outcome.hpp"

namespace talweg::training {

[[nodiscard]] Outcome train_by_minibatches(Objective& objective, const TrainOptions& options,
                                           Monitor& monitor);

}  // namespace talweg::training
