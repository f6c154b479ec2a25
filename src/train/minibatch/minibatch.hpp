// Training by minibatches.
#pragma once

#include "train/cost/outcome.hpp"

namespace talweg::training {

void train_by_minibatches(Objective& objective, Monitor& monitor, Outcome& outcome);

}  // namespace talweg::training
