// Applying a trained model to the rows of a file, a block at a time.
#pragma once

#include <functional>

#include "talweg/train.hpp"

namespace talweg::training {

/// Calls `take` with each block's predictions: values, probabilities or mean counts.
void predict_blocks(const TrainedModel& model, const std::string& path, const ReadOptions& reading,
                    const std::function<void(std::span<const double>)>& take);

/// The likelier class.
[[nodiscard]] const std::string& class_for(const TrainedModel& model, double probability);

}  // namespace talweg::training
