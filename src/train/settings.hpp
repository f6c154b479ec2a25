// Checking the options of training, and the response against the loss.
#pragma once

#include "train/rows/dataset.hpp"
#include "train/rows/kernels.hpp"

namespace talweg::training {

/// Whether an option that only minibatches have was given.
[[nodiscard]] bool asks_for_minibatches(const TrainOptions& options);

void check_options(const TrainOptions& options);

/// Chooses the loss, and fills in the model's loss and classes. Refuses a response that it cannot
/// take.
[[nodiscard]] LossShape loss_for(Dataset& data, const Survey& survey, const TrainOptions& options);

}  // namespace talweg::training
